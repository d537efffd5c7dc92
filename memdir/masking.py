"""Mask secrets and personal identifiers in what is about to be stored.

Analysts write down long numbers, and a mangled one is a wrong fact. So digits are masked only with
evidence: the punctuation of an identifier, a checksum, or a word before them that says what it is.
"""

import re
from collections.abc import Callable
from functools import partial

from memdir.secrets import MASK, environment_secrets, mask_secrets, typed_secrets

# ASCII letters only, because Chinese and Japanese put no space around an identifier.
_START = r"(?<![A-Za-z\d_+/-])(?<!\d[.,])"
_END = r"(?![A-Za-z\d_%]|[.,-]\d)"
_FILLER = r"\b(?: number| no\.| is| me| him| her| them| at| on)*[ :#=]{0,3}"
_EMAIL = (
    r"(?<![A-Za-z\d]\.)(?!git@)"  # git remotes and users in URLs are not e-mail addresses
    r"[A-Za-zÀ-ž\d_][A-Za-zÀ-ž\d_.%+'-]{0,63}@(?!\dx\.)(?:[\w-]+\.)+[A-Za-z]{2,}"
)
# One code in 97 passes the checksum by chance, so the country and its length must fit too.
_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}


def _is_card(number: str) -> bool:
    digits = re.sub(r"\D", "", number)
    years = re.fullmatch(r"(?:(?:19|20)\d\d[ -]?)+", number)
    return 13 <= len(digits) <= 19 and digits[0] in "23456" and not years and _passes_luhn(digits)


def _passes_luhn(digits: str) -> bool:
    """Every second digit from the right counts as the sum of the digits of its double."""
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _is_iban(number: str) -> bool:
    """Check ISO 13616: with the first four characters moved last and A as 10, it is 1 mod 97."""
    compact = number.replace(" ", "")
    if compact[:2] not in _IBAN_COUNTRIES.get(len(compact), "").split():
        return False
    return int("".join(str(int(each, 36)) for each in compact[4:] + compact[:4])) % 97 == 1


def _is_phone(number: str) -> bool:
    in_thousands = re.fullmatch(r"\+?[1-9]\d{0,2}(?:[ .]\d{3})+", number)
    starts_with_date = re.match(r"\d{4}-\d\d-\d\d\b", number)
    return 9 <= len(re.sub(r"\D", "", number)) <= 15 and not in_thousands and not starts_with_date


def _rule(
    shape: str, confirm: Callable[[str], bool] = bool, *, after: str = ""
) -> tuple[re.Pattern[str], Callable[[str], bool]]:
    cue = rf"(?i:\b(?:{after}){_FILLER})" if after else ""
    return re.compile(rf"(?P<cue>{cue}){_START}(?P<value>{shape}){_END}"), confirm


_RULES = [
    _rule(_EMAIL),
    _rule(r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?", _is_iban),
    _rule(r"\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{5}", _is_card),
    _rule(r"\d{13,19}", _is_card, after="card|visa|mastercard|amex"),
    _rule(r"\d{3}-\d\d-\d{4}"),  # US social security number
    _rule(r"\d{3} ?\d\d ?\d{4}", after="ssn|social security"),
    _rule(r"\+\d{1,3}(?:[ -]\(?\d{1,8}\)?){2,6}", _is_phone),
    _rule(r"\([2-9]\d\d\) ?\d{3}[ -]\d{4}|(?:1-)?[2-9]\d\d-\d{3}-\d{4}"),
    _rule(r"[+(]?\d[\d ().-]{7,18}\d", _is_phone, after=r"phone|telephone|tel|fax|whatsapp"),
    _rule(r"[+0]\d[\d ()-]{7,18}\d", _is_phone, after=r"mobile|call|contact"),
]


def mask(text: str) -> str:
    text = mask_secrets(text, [*environment_secrets(), *typed_secrets(text)])
    for pattern, confirm in _RULES:
        text = pattern.sub(partial(_masked, confirm), text)
    return text


def _masked(confirm: Callable[[str], bool], match: re.Match[str]) -> str:
    return match["cue"] + MASK if confirm(match["value"]) else match[0]
