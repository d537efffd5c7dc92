"""Find the credentials that code or a connection string spells out, as in `password="…"`.

Names in code say less than those of environment variables: `token` may hold a word of a text, and
`{"password": "string"}` may give a column's type. So there the value must look secret too.
"""

import re
from collections.abc import Iterator

from memdir.randomness import is_random
from memdir.secret_names import is_commonplace, is_secret
from memdir.secret_shapes import PLACEHOLDER

_CUES = ("pass", "pwd", "secret", "token", "key", "credential")
_NAME = rf"(?<![\w-])(?P<name>[\w-]{{0,60}}?(?i:{'|'.join(_CUES)})\w{{0,20}}+)"
_QUOTED = re.compile(
    rf"{_NAME}(?:['\"]\]?|: *str)? *(?P<sign>[=:]) *[rf]?(?P<quote>['\"])"
    # A string that ends in "password=" is followed by more code, and not by the value.
    r"(?![+,.%)\]}])(?P<value>\S{1,500}?)(?P=quote)"
)
# ODBC, libpq, a URL's query and a command line put no quotes around the value.
_BARE = re.compile(
    rf"(?:[;?&]|(?<=[^\s,=(]) (?=\S)|(?<=[(=]['\"])){_NAME}=(?P<value>[^\s;&'\"]{{1,500}}+)"
)
_SETS_ENVIRONMENT = re.compile(
    r"""(?:environ\[["']|%(?:set_)?env +)(\w+)(?:["']\] *= *["']|[ =])([^"'\r\n]+)"""
)
_SAYS_PASSWORD = re.compile(r"pass(?:word|wd|phrase)|pwd", re.IGNORECASE)
_IS_PLACEHOLDER = re.compile(PLACEHOLDER)
_CALL_OR_LOOKUP = re.compile(r"[A-Za-z_][\w.]*[(\[]")
_TEMPLATE_FIELD = re.compile(r"\{\w*\}")
_PATH = re.compile(r"(?:~|\.{0,2}|[A-Za-z]:)[/\\]")


def literals_in(text: str) -> Iterator[str]:
    if not any(map(text.lower().__contains__, _CUES)):  # This spares most texts the slower search.
        return
    named = [(name, value.strip()) for name, value in _SETS_ENVIRONMENT.findall(text)]
    for found in filter(_looks_secret, (*_QUOTED.finditer(text), *_BARE.finditer(text))):
        # In the environment, a bare PWD is the working folder. Here it is a password.
        named.append((re.sub("(?i)^pwd", "password", found["name"]), found["value"]))
    for name, value in named:
        is_stand_in = _IS_PLACEHOLDER.fullmatch(value) or is_commonplace(name, value)
        if is_secret(name, value) and not is_stand_in:
            yield value


def _looks_secret(found: re.Match[str]) -> bool:
    name, value, sign = found["name"], found["value"], found.groupdict().get("sign")
    # Only a value without quotes can be code, as in `password=getpass()`.
    if _TEMPLATE_FIELD.search(value) or (found.re is _BARE and _CALL_OR_LOOKUP.match(value)):
        return False
    if _PATH.match(value) and "pass" not in name.lower():
        return False
    if not _SAYS_PASSWORD.search(name):
        return is_random(value)
    may_be_a_name = sign == ":" or "_" in value or _SAYS_PASSWORD.search(value)
    return not (may_be_a_name and re.fullmatch(r"[^\W\d]+", value))
