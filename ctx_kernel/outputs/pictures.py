"""Check and scale an image before it is sent to a model."""

import io
from typing import NamedTuple

_LONGEST_SIDE = 1000  # at most about 1,300 tokens, and axis labels stay legible


class Header(NamedTuple):
    format: str
    width: int  # the size after scaling
    height: int


def examine(data: bytes) -> Header:
    """Return the format and scaled size, far faster than scaling. Raise if the image is damaged."""
    from PIL import Image

    with Image.open(io.BytesIO(data)) as image:
        if image.format == "PNG":
            image.verify()  # this uses checksums, which other formats lack
        else:
            image.load()
        scale = min(1, _LONGEST_SIDE / max(image.size))
        width, height = (max(1, round(side * scale)) for side in image.size)
        return Header(str(image.format).lower(), width, height)


def scaled_png(data: bytes) -> bytes:
    from PIL import Image

    image = Image.open(io.BytesIO(data)).convert("RGBA")
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    # Black labels on a transparent ground would otherwise vanish.
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    png = io.BytesIO()
    on_white.convert("RGB").save(png, "PNG")
    return png.getvalue()
