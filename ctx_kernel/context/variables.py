"""Tell the model what is live in the kernel: everything once, then only what changes."""

from ctx_kernel.context.items import notice
from ctx_kernel.context.sizes import Sizes
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import VariablesNotice


def news(view: View, meter: Meter, live: dict[str, str]) -> VariablesNotice | None:
    known = view.variables or {}
    changed = {name: about for name, about in live.items() if known.get(name) != about}
    gone = sorted(known.keys() - live.keys())
    if view.variables is None:
        text = f"Live in the kernel:\n{listing(view, meter, live)}"
    elif changed or gone:
        parts = []
        if changed:
            parts.append(f"New or changed in the kernel:\n{listing(view, meter, changed)}")
        if gone:
            parts.append(
                meter.cut(view, f"Gone: {', '.join(gone)}", Sizes(view.profile.budget).variables)
            )
        text = "\n".join(parts)
    else:
        return None
    return VariablesNotice(notice(text), {**changed, **dict.fromkeys(gone)})


def listing(view: View, meter: Meter, variables: dict[str, str]) -> str:
    """With less and less detail until it fits; names are the last to go."""
    made_by = {
        name: run.id
        for run in view.runs.values()
        if run.kernel_id == view.kernel_id
        for name in run.binds
    }

    def line(name: str, width: int) -> str:
        about = variables[name]
        about = about if len(about) <= width else about[:width] + "…"
        return (f"{name}: {about}" if width else name) + (
            f" ({made_by[name]})" if name in made_by else ""
        )

    room = Sizes(view.profile.budget).variables
    for width in (2000, 300, 40, 0):
        text = "\n".join(line(name, width) for name in variables) or "nothing"
        if meter.text(view, text) <= room:
            return text
    names = ", ".join(reversed(variables))
    shown = meter.cut(view, names, room)
    return names if shown == names else f"{shown}… ({len(variables)} in all; %who lists them)"
