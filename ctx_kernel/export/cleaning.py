"""HTML from a notebook, reduced to what can neither run, nor load, nor restyle the report."""

import base64
import mimetypes
import re
from collections.abc import Callable
from functools import cache
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nh3
import tinycss2
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from ctx_kernel.digest import digest
from ctx_kernel.export.typesetting import typeset

_STYLE = re.compile(r"<style\b[^<>]*+>([^<]*+)</style>", re.I)
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {"*": {"class", "id", "style", "title", "name", "data-tex"}}
_PICTURE = re.compile(r"data:image/(?:png|jpeg|gif|webp|svg\+xml)[;,]")
_LINK = re.compile(r"https?://|mailto:|#", re.I)
# In "$20 or $x$" and "$ 20 to $ 35", the next dollar sign opens something and closes no formula.
_PRICE = re.compile(r"\$\d[^$]*[\s*(]\$|\$ \d[^$]*\$ \d")

Embed = Callable[[str], str | None]  # turns a picture's address into a `data:` address


def cleaned(html: str, embed: Embed = lambda address: None) -> Markup:
    def attribute(tag: str, name: str, value: str) -> str | None:
        if name == "src":
            return value if _PICTURE.match(value) else embed(value)
        return None if name == "href" and not _LINK.match(value) else value

    body = nh3.clean(
        html,
        tags=nh3.ALLOWED_TAGS | {"tfoot"},
        attributes=_ATTRIBUTES,
        attribute_filter=attribute,
        url_schemes={"data", "attachment", "http", "https", "mailto"},
    )
    id = f"html-{digest(html)}"
    # Tables bring their own style sheets. Parsed and written anew, none can leave its scope.
    parsed = (rule for sheet in _STYLE.findall(html) for rule in tinycss2.parse_stylesheet(sheet))
    rules = (x for x in parsed if x.type == "qualified-rule" and _is_whole(x))
    css = tinycss2.serialize(rules).replace("<", r"\3c ")
    style = f"<style>@scope (#{id}) {{{css}}}</style>" if css else ""
    return typeset(f'<div class="contained">{style}<div id="{id}">{body}</div></div>')


def narrative(markdown: str, embed: Embed = lambda address: None) -> Markup:
    """Render Markdown as Jupyter does, and clean the result."""
    return cleaned(_markdown().render(markdown), embed)


def embedder(attachments: dict[str, Any], folder: Path, project: Path) -> Embed:
    """Let a Markdown cell embed its attachments and the project's picture files."""

    def embed(address: str) -> str | None:
        name = unquote(address)
        for kind, data in attachments.get(name.removeprefix("attachment:"), {}).items():
            return _checked(f"data:{kind};base64,{data}")
        try:
            file = (folder / name).resolve()
            start = _checked(f"data:{mimetypes.guess_type(file)[0]};base64,")
            if not (start and file.is_relative_to(project)):
                return None
            return start + base64.b64encode(file.read_bytes()).decode()
        except (OSError, ValueError):
            return None

    return embed


@cache
def _markdown() -> Any:
    def formula(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
        kind = "inline" if tokens[index].type == "math_inline" else "block"
        return f'<span data-tex="{kind}">{escape(tokens[index].content)}</span>'

    def price(state: Any, silent: bool) -> bool:
        if found := _PRICE.match(state.src, state.pos):
            state.pos += 1
            state.pending += "" if silent else "$"
        return bool(found)

    parser = MarkdownIt("js-default", {"html": True}).use(amsmath_plugin)
    parser.use(dollarmath_plugin, allow_labels=False, allow_digits=False, double_inline=True)
    parser.inline.ruler.before("math_inline", "price", price)
    for kind in ("math_inline", "math_inline_double", "math_block", "amsmath"):
        parser.add_render_rule(kind, formula)
    return parser


def _checked(address: str) -> str | None:
    return address if _PICTURE.match(address) else None


def _is_whole(rule: Any) -> bool:
    """Whether a CSS rule's selectors parse. A stray brace among them would close the scope."""
    return all(token.type != "error" for token in rule.prelude)
