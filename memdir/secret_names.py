"""Decide whether an environment variable holds a secret.

A secret is masked wherever it occurs, so a false alarm spoils data. A vague name needs a more
secret-looking value: any DB_PASSWORD counts, a MAPS_KEY unless it is plain words, and a SORT_KEY
only if it is random.
"""

import re

from memdir.randomness import is_plain, is_random

_SHORTEST = 6  # shorter values, such as "1" or "true", occur in ordinary text
_PASSWORD = r"PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD"
_SECRET = rf"{_PASSWORD}|SECRET|TOKEN|CREDENTIALS?|APIKEY"
_SECRET_KEY = (
    r"(?:API|APP|ACCESS|ACCOUNT|ADMIN|AUTH|CLIENT|ENCRYPTION|LICEN[SC]E|MASTER|PRIVATE|SECRET"
    r"|SERVICE|SIGNING|SUBSCRIPTION)_KEY"
)
_WHICH_ONE = r"(?:_?\d+|_(?:PROD|PRODUCTION|STAGING|DEV|TEST|LIVE|OLD|NEW|RO|RW|VALUE))*$"

_MAY_BE_SECRET = re.compile(rf"(?:{_SECRET}|_KEY)\d*(?:_|$)")
_SAYS_SECRET = re.compile(rf"(?:{_SECRET}|{_SECRET_KEY}){_WHICH_ONE}")
_SAYS_PASSWORD = re.compile(rf"(?:{_PASSWORD}){_WHICH_ONE}")
_SAYS_PUBLIC = re.compile(r"_(?:FILE|PATH|DIR|URL|URI|ENDPOINT|NAME|ARN)$|PUBLIC_KEY$")
_SAYS_OTHERWISE = re.compile(
    # A key of a table or a store; a token of a language model; a pass over data; a switch.
    r"(?:^|_)(?:SORT|PRIMARY|FOREIGN|PARTITION|JOIN|MERGE|GROUP|INDEX|ROW|CACHE|OBJECT|S3)_KEY"
    r"|(?:^|_)(?:PAD|BOS|EOS|UNK|SEP|CLS|MASK|START|STOP|END|PER)_TOKEN"
    r"|(?:^|_)(?:FIRST|SECOND|LAST|FINAL|HIGH|LOW|BAND)_PASS(?:_|$)"
    r"|^(?:MAX|MIN|NUM|USE|HAS|ENABLE|REQUIRE|SHOW)_"
    # A setting about a secret, such as PASSWORD_HASH_ALGORITHM.
    r"|_(?:ALGORITHM|COLUMNS?|COL|ENCODING|EXPIR\w+|FIELD|FORMAT|HEADER|LIMIT|MODEL|PATTERN|POLICY"
    r"|PREFIX|REGEX|SCOPES?|TABLE|TTL|TYPE|VERSION)$"
)
_FILE = re.compile(r"\S*\.(?:json|pem|key|p8|p12|txt|ini|toml|ya?ml)")
_PATH = re.compile(r"(?:~|\.{0,2}|[A-Za-z]:)[/\\].+")
_SHORT_NUMBER = re.compile(r"[-+]?[\d.,_]{1,11}")
_STOCK_VALUE = re.compile(
    r"password|secret|change_?me|example|default|postgres(?:ql)?|mariadb|oracle|airflow|jupyter"
    r"|ollama|(?:en|dis)abled|required|optional|unused|not[-_ ](?:set|needed)|x+|\*+",
    re.I,
)


def is_secret(name: str, value: str) -> bool:
    name = name.strip().upper().replace("-", "_")
    if len(value) < _SHORTEST or not _MAY_BE_SECRET.search(name) or _SAYS_PUBLIC.search(name):
        return False
    if _SAYS_OTHERWISE.search(name):
        return is_random(value) and not _is_file(value)
    if _SAYS_PASSWORD.search(name):
        return True
    if _is_file(value) or _SHORT_NUMBER.fullmatch(value):
        return False
    return bool(_SAYS_SECRET.search(name)) or not is_plain(value)


def is_commonplace(name: str, value: str) -> bool:
    """Spot values like POSTGRES_PASSWORD=postgres, where a mask hides nothing and spoils text."""
    return bool(_STOCK_VALUE.fullmatch(value)) or value.upper() in name.upper().split("_")


def _is_file(value: str) -> bool:
    # A key in base64 can start with a slash too.
    return bool(_FILE.fullmatch(value) or (_PATH.fullmatch(value) and not is_random(value)))
