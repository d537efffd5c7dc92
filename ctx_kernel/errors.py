"""The one kind of error that is meant for the user's eyes."""


class CtxError(Exception):
    """The message names the cause and the cure, so IPython shows it with no traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]
