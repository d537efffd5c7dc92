"""What a rich output is made of."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Picture:
    base64: str


@dataclass(frozen=True)
class Chart:
    """It is drawn from a specification, which we can describe."""

    format: Literal["plotly", "vega-lite", "vega", "bokeh", "svg"]
    spec: Any
    has_picture: bool = False  # the page drew one, and it is the next part


@dataclass(frozen=True)
class Unseen:
    """Something that only the user can see, and what can be said of it."""

    text: str


Part = str | Picture | Chart | Unseen


def only_for_user(what: str) -> Unseen:
    return Unseen(f"[{what}, which only the user can see]")
