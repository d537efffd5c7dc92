"""Wrap text in output bundles in which it can neither run a script nor load anything.

JupyterLab trusts whatever a cell that has just run displays, Markdown included. So Markdown is
rendered here, and the raw form is never offered. Each bundle also has labels, which no front end
shows. They tell an export what kind of output the bundle is.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from html import escape
from textwrap import indent
from typing import Any, Final, Literal, TypedDict

from ctx_kernel.digest import digest
from ctx_kernel.tex import is_harmless

Bundle = TypedDict(
    "Bundle",
    {"text/plain": str, "text/html": str, "application/vnd.ctx-kernel.labels+json": Any},
    total=False,
)
Kind = Literal[
    "prose", "remark", "code", "warning", "out of date", "untraced", "comparison", "read at"
]

STEP_KEY = "ctx_kernel_step"  # a moved chart's metadata has its code's digest under this key
_LABELS: Final = "application/vnd.ctx-kernel.labels+json"

_QUIET = "color: var(--jp-ui-font-color2, #666); font-size: 0.9em"
_WARNING = "border-left: 3px solid var(--jp-warn-color1, #f57c00); padding: 4px 10px"
_CODE = (
    "border-left: 3px solid var(--jp-brand-color2, #64b5f6); padding: 4px 10px; margin: 4px 0;"
    "background: var(--jp-cell-editor-background, #f5f5f5)"
)
_STRUCK = "text-decoration: line-through; opacity: 0.6"
_CODE_TEXT = "margin: 0; padding: 0; background: none; white-space: pre-wrap"
# JupyterLab's own styles suit a Markdown cell, not a reply within an output.
_PROSE = {
    **dict.fromkeys(
        ["h1", "h2", "h3"], "font-size: 1.15em; font-weight: bold; margin: 0.8em 0 0.4em"
    ),
    **dict.fromkeys(["th", "td"], "text-align: left"),
    "pre": "margin: 0.6em 0; padding: 6px 10px; background: var(--jp-layout-color2, #eee)",
}
_BARE_TAG = re.compile(f"<({'|'.join(_PROSE)})>")
_DIFF_COLOURS = {"gi": "var(--jp-success-color1, #388e3c)", "gd": "var(--jp-error-color1, #d32f2f)"}
_UNUSUAL = re.compile(r"[^\t\n -~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"<formula (\d+)>")
_TAG_OR_TEX = re.compile(r"<[^>]*>|([$\\])")


@dataclass(frozen=True)
class Label:
    kind: Kind
    text: str = ""  # a warning's words, or the digest of a piece of code
    figures: list[str] = field(default_factory=list)  # the figures that a warning is about


def prose(text: str, as_html: Callable[[str], str] = escape) -> Bundle:
    """Render Markdown. `as_html` renders each stretch of plain words, and must escape them."""
    formulas: list[str] = []
    html = _markdown().render(text, {"as_html": as_html, "formulas": formulas})
    html = _BARE_TAG.sub(lambda tag: f'<{tag[1]} style="{_PROSE[tag[1]]}">', html)
    html = _no_tex(f'<div style="margin-top: 6px">{html}</div>')
    return _bundle(text, _FORMULA.sub(lambda found: formulas[int(found[1])], html), Label("prose"))


def tokens(text: str) -> list[Any]:
    """Parse Markdown into the same tokens that `prose` renders."""
    return list(_markdown().parse(text))


def remark(line: str) -> Bundle:
    return _line(line, _QUIET, Label("remark"))


def read_at(line: str) -> Bundle:
    return _line(line, _QUIET, Label("read at", line))


def warning(line: str, kind: Kind = "warning") -> Bundle:
    return _line(line, _WARNING, Label(kind, line))


def folded(summary: str, text: str, html: str) -> Bundle:
    """Fold the content under a summary line. `html` must be safe already."""
    line = f'<summary style="cursor: pointer; {_QUIET}">{escape(summary)}</summary>'
    return _bundle(f"{summary}:\n{text}", f"<details>{line}{html}</details>", Label("remark"))


def side_by_side(title: str, columns: dict[str, Bundle]) -> Bundle:
    text = "\n".join(f"{name}:\n{indent(x['text/plain'], '  ')}" for name, x in columns.items())
    html = "".join(
        f'<div style="flex: 1 1 14em; min-width: 0">{joined(remark(name), x)["text/html"]}</div>'
        for name, x in columns.items()
    )
    line = f'<summary style="cursor: pointer; {_QUIET}">{escape(title)}</summary>'
    row = f'<div style="display: flex; flex-wrap: wrap; gap: 0 2em">{html}</div>'
    return _bundle(text, f"<details open>{line}{row}</details>", Label("comparison"))


def struck(step: Bundle) -> Bundle:
    """Strike through a step's code, to show that it did not run."""
    html = step["text/html"].replace("solid var(--jp-brand-color2, #64b5f6)", "dashed grey", 1)
    return step | {"text/html": html.replace(_CODE_TEXT, f"{_CODE_TEXT}; {_STRUCK}", 1)}


def untraced(line: str, figures: list[str]) -> Bundle:
    return _line(line, _QUIET, Label("untraced", line, figures))


def joined(*bundles: Bundle) -> Bundle:
    text, html = ("\n".join(x[kind] for x in bundles) for kind in ("text/plain", "text/html"))
    return _bundle(text, html, *(label for each in bundles for label in labels_of(each)))


def labels_of(bundle: Mapping[str, Any]) -> list[Label]:
    parts = bundle.get(_LABELS, {}).get("parts", [])
    return [Label(part["kind"], part["text"], part["figures"]) for part in parts]


def code_digest(source: str) -> str:
    return digest(visible(source).strip())


def code(title: str, source: str, language: str = "python") -> Bundle:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    source = visible(source)
    lexer = get_lexer_by_name(language, stripnl=False)
    spans = highlight(source, lexer, HtmlFormatter(nowrap=True)).rstrip()
    for kind, colour in _DIFF_COLOURS.items():  # JupyterLab's style sheet has none for them
        spans = spans.replace(f'<span class="{kind}">', f'<span style="color: {colour}">')
    html = (
        f'<div class="highlight" style="{_CODE}"><div style="{_QUIET}">{_no_tex(escape(title))}'
        f'</div><pre style="{_CODE_TEXT}">{spans}</pre></div>'
    )
    return _bundle(f"# {title}\n{source}", html, Label("code", code_digest(source)))


def visible(source: str) -> str:
    return _UNUSUAL.sub(_made_visible, source.replace("\r\n", "\n"))


def printable(text: str) -> str:
    """Spell out control characters, because a terminal would obey them."""
    return _CONTROL.sub(_made_visible, text).rstrip()


def _bundle(text: str, html: str, *labels: Label) -> Bundle:
    return {"text/plain": text, "text/html": html, _LABELS: {"parts": list(map(asdict, labels))}}


def _made_visible(found: re.Match[str]) -> str:
    """Controls and direction marks would make code read differently from how it runs."""
    return found[0] if found[0].isprintable() else ascii(found[0])[1:-1]


def _line(line: str, style: str, label: Label) -> Bundle:
    html = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(line))
    return _bundle(line, _no_tex(f'<div style="{style}">{html}</div>'), label)


def _no_tex(html: str) -> str:
    """Put each `$` and backslash in a span, so MathJax cannot mangle prices or run macros."""
    return _TAG_OR_TEX.sub(lambda m: f"<span>{m[1]}</span>" if m[1] else m[0], html)


@cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt
    from mdit_py_plugins.dollarmath import dollarmath_plugin
    from mdit_py_plugins.texmath import texmath_plugin

    def text(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
        return env["as_html"](tokens[index].content)

    def formula(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
        """Leave a placeholder tag for a harmless formula, so that `_no_tex` passes over it."""
        token = tokens[index]
        is_inline = token.type == "math_inline"
        shown = f"\\({token.content}\\)" if is_inline else f"\\[{token.content}\\]"
        if is_harmless(token.content):
            env["formulas"].append(escape(shown))
            html = f"<formula {len(env['formulas']) - 1}>"
        else:
            html = f"<code>{escape(token.content)}</code>"
        return html if is_inline else f'<span style="display: block">{html}</span>'

    parser = MarkdownIt("js-default").disable("image")
    # With these options "$5 and $6" is not a formula.
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        double_inline=True,
    )
    parser.use(texmath_plugin, delimiters="brackets")
    for kind in ("math_inline", "math_inline_double", "math_block", "math_block_eqno"):
        parser.add_render_rule(kind, formula)
    parser.add_render_rule("text", text)
    return parser
