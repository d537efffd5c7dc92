"""Judge an answer against its labels, which are pairs of a name and a value."""

import re
from fractions import Fraction

Labels = list[tuple[str, str]]

_FIELD = re.compile(r"@(\w+)\[((?:[^\[\]]|\[[^\[\]]*\])*)\]")
_NUMBER = r"[-+−]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
# Atomic, so that "34.65kg" cannot give way to its "34".
_WHOLE_NUMBER = re.compile(rf"(?<![\w.])(?<![-−])(?>{_NUMBER})(?!\w|\.\d)")
_CODE = re.compile(r"```py.*?(?:```|\Z)", re.DOTALL | re.IGNORECASE)


def is_numeric(labels: Labels) -> bool:
    return all(_number(value) is not None for _, value in labels)


def strict(answer: str, labels: Labels) -> bool:
    """Every label is there as @name[value], and no other value is given under its name."""
    fields = _FIELD.findall(_prose(answer))
    for name in dict(labels):
        given = [value for key, value in fields if key == name]
        wanted = [value for key, value in labels if key == name]
        if not all(any(_equal(x, label) for x in given) for label in wanted):
            return False
        if not all(any(_equal(x, label) for label in wanted) for x in given):
            return False
    return True


def format_free(answer: str, labels: Labels) -> bool | None:
    """Every expected number stands somewhere in the answer. None if a label is text."""
    if not is_numeric(labels):
        return None
    numbers = _WHOLE_NUMBER.findall(_prose(answer))
    return all(any(_equal(x, label) for x in numbers) for _, label in labels)


def _prose(answer: str) -> str:
    """Code that would print the answer is not the answer."""
    return _CODE.sub("", answer)


def _equal(given: str, label: str) -> bool:
    if (wanted := _number(label)) is None:
        return given.strip().casefold() == label.strip().casefold()
    digits, _, exponent = label.strip().lower().partition("e")
    places = len(digits.partition(".")[2]) - int(exponent or 0)
    return (number := _number(given)) is not None and round(number, places) == wanted


def _number(text: str) -> Fraction | None:
    if not re.fullmatch(_NUMBER, text := text.strip()):
        return None
    return Fraction(text.replace(",", "").replace("−", "-"))
