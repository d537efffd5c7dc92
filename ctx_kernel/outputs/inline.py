"""Read pictures that are written into HTML or Markdown as `data:` addresses."""

import base64
import re
from urllib.parse import unquote

from ctx_kernel.outputs.parts import Chart, Part, Picture, only_for_user

_ADDRESS = re.compile(
    r"\s*data:image/(?P<type>[\w+.-]+)(?P<options>[^,]*),(?P<data>.*)", re.S | re.I
)
# Base64 may be wrapped, in lines of 64 or 76 characters. A word on the next line is not part of it.
_IN_TEXT = re.compile(
    r"data:image/[\w+.-]+(?:;[\w=-]+){0,3};base64, ?"
    r"""(?:(?:[\w+/%]{64,76}\r?\n)++[\w+/%=]*+(?=\s*[)"'>])|[\w+/%=]++)""",
    re.ASCII | re.I,
)


def picture_at(address: str, alt: str = "") -> Part:
    if not (found := _ADDRESS.match(address)):
        return only_for_user(f"a picture ({(alt or address)[:200]})")
    data = unquote(found["data"])
    if not found["type"].lower().startswith("svg"):
        return Picture(data)
    try:
        is_encoded = "base64" in found["options"].lower()
        return Chart("svg", base64.b64decode(data).decode() if is_encoded else data)
    except ValueError:
        return only_for_user("a damaged picture")


def split_pictures(markdown: str) -> tuple[str, list[str]]:
    """Replace each picture's address with a short name. Return the new text and the addresses."""
    addresses: list[str] = []

    def named(found: re.Match[str]) -> str:
        addresses.append(found[0])
        return f"inline-picture-{len(addresses)}"

    return _IN_TEXT.sub(named, markdown), addresses
