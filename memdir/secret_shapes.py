"""Recognise a credential by its shape: a vendor's key, a private key, or a password in a URL.

Each pattern starts with a literal, which lets `re` skim a large text instead of trying every
position. Long repeats are possessive and stop where the next match could start, so time is linear.
"""

import re
from collections.abc import Callable
from functools import partial

from memdir.randomness import is_plain, is_random
from memdir.secret_mask import MASK

KEY_OPENING = r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_CUT = r"(?=\.\.\.|…)"  # the value was cut short, as in a table's column


def mask_shapes(text: str) -> str:
    text = _PRIVATE_KEY.sub(_without_private_key, text)
    for shape, confirm in _VENDOR_KEYS:
        text = shape.sub(partial(_without_vendor_key, confirm), text)
    return _URL_PASSWORD.sub(_without_password, text)


def _is_no_name(rest: str) -> bool:
    return not is_plain(rest)


def _is_sk_key(rest: str) -> bool:
    """Many ordinary names start with `sk-`, and a file's name may also hold a short hash."""
    name, _, extension = rest.partition(".")
    return is_random(name) and not (extension and len(name) < 40)


def _is_no_place(rest: str) -> bool:
    """Tell an AWS key from a label such as ASIAPACIFICOPERATION, which has many vowels."""
    return not (re.fullmatch(r"[A-Z]+\d*", rest) and len(re.findall("[AEIOU]", rest)) >= 5)


def _shape(prefix: str, rest: str) -> re.Pattern[str]:
    # Lookbehinds replace a leading `\b`, which would prevent skimming. `\n` and `%3D` end a word.
    starts = rf"(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})|(?<=%[0-9A-F]{{2}}{prefix})"
    return re.compile(rf"{prefix}(?:{starts})({rest})", re.ASCII)


def _at_least(length: int, characters: str) -> str:
    return rf"{characters}{{{length},}}|{characters}{{12,{length}}}{_CUT}"


_VENDOR_KEYS: list[tuple[re.Pattern[str], Callable[[str], bool]]] = [
    (_shape("sk-", r"[\w-]{20,}(?:\.[a-z]{2,7}\b)?"), _is_sk_key),  # Anthropic, OpenAI
    (_shape("[sr]k_", r"(?:live|test)_\w{16,}"), _is_no_name),  # Stripe
    (_shape("AKIA", r"[A-Z0-9]{16}\b"), bool),  # AWS
    (_shape("ASIA", r"[A-Z2-7]{16}\b"), _is_no_place),
    (_shape("AIza", _at_least(35, r"[\w-]")), _is_no_name),  # Google
    (_shape("gh[pousr]_", _at_least(30, r"\w")), _is_no_name),  # GitHub
    (_shape("github_pat_", _at_least(30, r"\w")), _is_no_name),
    (_shape("glpat-", _at_least(20, r"[\w-]")), _is_no_name),  # GitLab
    (_shape("hf_", _at_least(30, "[A-Za-z0-9]")), is_random),  # Hugging Face
    (_shape("xox[abeprs]-", r"[\w-]{10,}"), lambda rest: rest[0].isdigit() or _is_no_name(rest)),
    (_shape("dapi", _at_least(32, "[0-9a-f]")), bool),  # Databricks
    (_shape("eyJ", r"[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}"), bool),  # JSON web token
]
_FILLER = re.compile(r"[xX]{12}|[xX]{4}-[xX]{4}")


def _without_vendor_key(confirm: Callable[[str], bool], found: re.Match[str]) -> str:
    return MASK if confirm(found[1]) and not _FILLER.search(found[1]) else found[0]


_PRIVATE_KEY = re.compile(
    rf"{KEY_OPENING}(?P<body>(?:[^-]++|-(?!----))*+)(?P<end>-----END [A-Z0-9 ]{{0,60}}-----)?"
)
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
# This can stand between a key's lines in a repr, a list, source code or a numbered listing.
_GAP = r"(?:[\s'\",]|\\+[nrt]|b(?=['\"])|\d{1,6}[\s:])*+"
_HEADER = r"(?:Proc-Type|DEK-Info): [\w,-]+|(?:Version|Comment|Charset): (?:(?!['\"],)[^\n\\])*+"
_KEY_START = re.compile(
    rf"(?:{_GAP}(?:{_HEADER}|{_BASE64}{{16,}}+))*+"
    rf"(?:{_GAP}(?![A-Z]?[a-z]+\b){_BASE64}{{4,}}+(?=[\r\n\\'\"…]|\.\.\.|\Z))?"
)
_KEY_LINES = re.compile(rf"(?:{_GAP}(?:{_HEADER}|{_BASE64}++(?! [A-Za-z])))++{_GAP}")
_FULL_LINE = re.compile(r"[A-Za-z0-9+/]{40}")


def _without_private_key(found: re.Match[str]) -> str:
    """Mask a whole or cut-off key. Keep text that follows it, or only mentions its BEGIN line."""
    body = found["body"]
    if found["end"] and (_KEY_LINES.fullmatch(body) or _FULL_LINE.search(body)):
        return MASK
    start = _KEY_START.match(body)
    if start and start[0]:
        return MASK + body[start.end() :] + (found["end"] or "")
    return found[0]


PLACEHOLDER = (
    r"%s|%d|%\(\w+\)s|%[A-Z_]+%|\$?\{[^\s@]{0,80}\}|\$\([^\s@]{0,80}\)|<[\w-]*>|\[[\w-]*\]"
    r"|\$[A-Z_][A-Z_\d]*|\$(?i:\w{0,20}(?:pass|password|pwd))|\*+|[xX]{3,}|\.\.\.|…"
    r"|(?i:(?:your|my|db)?[_-]?(?:pass|password|passwd|pwd))"
)
_HOST = r"(?:[\w-]++(?:\.[\w-]++)++|localhost|[\w-]++:\d++)[/?,;:]"
_URL_PASSWORD = re.compile(
    r"(?P<user>://[^\s:/'\",?#\[]{0,200}+:)"
    rf"(?!(?:{PLACEHOLDER})(?:[@/]|{_CUT})|['\"][+,)\]}}])"
    r"(?:(?P<password>(?:[^\s@:]++|:(?!//))++"
    # A password may hold an unescaped `@`, so it runs on to the `@` that a host follows.
    rf"(?:@(?!{_HOST}|[\w/-]*+\?\w++=)(?:[^\s@:'\"]++|:(?!//))*+(?=@))*+)(?=@)"
    rf"|(?P<cut>[^\s@:.…]++){_CUT})"
)
_PORT = re.compile(r"\d{1,5}(?:[/?#,;|'\")\]<>\\]|\.\D)")
_DATABASE = re.compile(r"(?:sql|postgres|maria|mongo|redis|redshift|oracle|snowflake|amqp)[\w+]*\Z")


def _without_password(found: re.Match[str]) -> str:
    """Mask the password, unless it is a port and path: `http://host:8888/user/ana@example.com`."""
    password = found["password"] or f"{found['cut']}/"
    if _PORT.match(password):
        scheme = found.string[max(0, found.start() - 40) : found.start()]
        has_user = _DATABASE.search(scheme) and not re.search(r"\.|localhost", found["user"])
        if found["cut"] or not has_user or re.search(r"[=,'\"]", password):
            return found[0]
    return found["user"] + MASK
