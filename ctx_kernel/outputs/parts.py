"""A rich output is read as a list of these parts."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Picture:
    base64: str


@dataclass(frozen=True)
class Chart:
    """A chart is held as its specification, from which it can be described or drawn."""

    format: Literal["plotly", "vega-lite", "vega", "bokeh", "svg"]
    spec: Any
    has_picture: bool = False  # the output came with a picture of it, which is the next part


@dataclass(frozen=True)
class Unseen:
    """This stands for something that only the user can see, and describes it for the model."""

    text: str


Part = str | Picture | Chart | Unseen


def only_for_user(what: str) -> Unseen:
    return Unseen(f"[{what}, which only the user can see]")
