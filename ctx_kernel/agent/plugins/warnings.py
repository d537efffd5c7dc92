"""Pass on what the connection has found wrong, at the first pause in a turn."""

from ctx_kernel.agent.loop import Plugin, Turn


class ModelWarnings(Plugin):
    joins_subagents = True

    def before_step(self, turn: Turn) -> None:
        for warning in turn.window.connection.new_warnings():
            turn.context.user.tell(f"Warning: {warning}")

    def after_answer(self, turn: Turn) -> None:
        self.before_step(turn)
