"""Small operations on text as editors and git leave it."""

import re
import unicodedata
from hashlib import sha256

_BOM = "\ufeff"
_LEADING_BLANK_LINES = re.compile(r"\A(?:[ \t]*\n)*")
_CONFLICT = re.compile(
    r"^<{7}(?: [^\n]*)?\n(?P<ours>.*?)(?:^\|{7}[^\n]*\n.*?)?"
    r"^={7}\n(?P<theirs>.*?)^>{7}(?: [^\n]*)?$\n?",
    re.M | re.S,
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) +(?=[^\W\d]|[`\"“])|(?<=[。！？])")
_ABBREVIATION = re.compile(
    r"\b(?:[^\W\d]|approx|aprox|avg|bzw|ca|cf|co|corp|dept|dr|etc|excl|ggf|inc|incl|inkl|ltd|max|min"
    r"|mr|mrs|ms|nr|prof|resp|st|vs|zzgl)\.$",
    re.I,
)


def plain(text: str) -> str:
    """Remove the byte-order mark, and convert line ends to Unix ones."""
    return text.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")


def styled_like(original: str | None, text: str) -> str:
    """Give `text` the original's byte-order mark and line ends, so that its diff stays small."""
    original = original or ""
    mark = _BOM if original.startswith(_BOM) else ""
    return mark + (text.replace("\n", "\r\n") if "\r\n" in original else text)


def split_lines(text: str | None) -> list[str]:
    """Split only where git and Markdown break lines, unlike `str.splitlines`."""
    return plain(text).removesuffix("\n").split("\n") if text else []


def join_lines(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def trim(text: str) -> str:
    """Remove blank lines at either end. The first line keeps its indentation."""
    return _LEADING_BLANK_LINES.sub("", text.rstrip(), count=1)


def one_line(text: str) -> str:
    return " ".join(text.split())


def shorten(text: str, width: int) -> str:
    """Fit the text on one line of `width` characters, cutting between words where possible."""
    text = one_line(text)
    if len(text) <= width:
        return text
    space = text.rfind(" ", width // 2, width)
    return text[: space if space > 0 else width - 1].rstrip(",;:") + "…"


def fold(text: str) -> str:
    """Normalise letter case and Unicode composition, so that texts can be compared."""
    return unicodedata.normalize("NFKC", text).casefold()


def words(text: str) -> list[str]:
    """Split into case-folded words. `\\w` would break Hindi and Thai words at each vowel sign."""
    kept = (char if unicodedata.category(char)[0] in "LMN" else " " for char in fold(text))
    return "".join(kept).split()


def sentences(text: str) -> list[str]:
    """Split into sentences, but not after an abbreviation or before a digit or a small letter."""
    found: list[str] = []
    for line in text.split("\n"):
        for number, part in enumerate(filter(None, map(str.strip, _SENTENCE_END.split(line)))):
            if number and (part[0].islower() or _ABBREVIATION.search(found[-1][-8:])):
                found[-1] += f" {part}"
            else:
                found.append(part)
    return found


def digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def slug(text: str) -> str:
    return "-".join(words(text))


def without_conflict_markers(text: str, kept: str = r"\g<ours>\g<theirs>") -> str:
    """Resolve each merge conflict in plain `text`, by default by keeping both sides."""
    return _CONFLICT.sub(kept, text) if "<<<<<<<" in text else text


def sides(text: str) -> list[str]:
    """Return the text as each side of a merge had it, or just one text if nothing conflicts."""
    if "<<<<<<<" not in text:
        return [plain(text)]
    both = (without_conflict_markers(plain(text), rf"\g<{side}>") for side in ("ours", "theirs"))
    return list(dict.fromkeys(both))
