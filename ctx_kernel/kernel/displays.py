"""Let a page that has been reloaded find the outputs that are redrawn later."""

from typing import Any


def page_of(shell: Any) -> str:
    """The id of the front end's connection that sent the running cell."""
    return str(shell.kernel.get_parent("shell").get("header", {}).get("session", ""))


def as_redrawable(shell: Any, display_id: str) -> dict[str, Any]:
    """Return metadata that names a redrawable output, since a reload loses Jupyter's own ids."""
    is_from_jupyterlab = "recordTiming" in (shell.kernel.get_parent("shell").get("metadata") or {})
    name = {"id": display_id, "page": page_of(shell)}
    return {"ctx_kernel_display": name} if is_from_jupyterlab else {}
