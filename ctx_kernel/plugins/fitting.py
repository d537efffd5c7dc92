"""Keep text that others wrote, such as AGENTS.md, within its share of the context window."""

import re

from ctx_kernel.session.session import Session

_OUR_TAG = re.compile(r"<(?=/?notebook>)", re.IGNORECASE)


def quoted(session: Session, text: str) -> str:
    """Mask the text, and keep it from closing the notice that it stands in."""
    return _OUR_TAG.sub("&lt;", session.mask(text))


def fitted(session: Session, text: str, percent: int, rest: str = "") -> str:
    """Mask the text and cut it to `percent` of the budget. `rest` says where the remainder is."""
    if not text:
        return ""
    text = quoted(session, text)
    shown = session.meter.cut(session.view, text, session.sizes.share(percent))
    return text if shown == text else f"{shown}\n[Cut short. {rest}]"
