"""What `ctx-kernel doctor` learns of the model by asking its server. No prompt is sent."""

from ctx_kernel.cli.findings import Check, Missing, Skipped
from ctx_kernel.journal.records import Profile
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.connector import no_model, server_for
from ctx_kernel.privacy.gate import Gate
from ctx_kernel.session.masks import Masks
from ctx_kernel.settings import LOCAL, CtxKernel


class ModelChecks:
    """The later checks are skipped unless the first has reached a server."""

    def __init__(self, settings: CtxKernel) -> None:
        self._settings = settings
        self._found: tuple[Connection, Profile] | None = None

    def checks(self) -> dict[str, Check]:
        return {
            "Model": self._model,
            "Cost and window": self._shortcomings,
            "Tool calls": self._tool_calls,
            "Side model": self._side_model,
        }

    def _model(self) -> str:
        settings = self._settings
        if settings.model == LOCAL:
            return "the embedded one."
        connection = Connection(server_for(settings), settings, Gate(Masks()))
        if not connection.server.has_credentials and connection.needs_key(settings.model):
            raise no_model(settings)
        profile = connection.profile(settings.model)
        if listed := connection.alternatives(profile):
            raise Missing(  # not a failure: a gateway may serve more than it lists
                f"{profile.model} is not listed at {connection.destination}. {listed} Choose one "
                "with CTX_KERNEL_MODEL, or see whether it works all the same with --live."
            )
        self._found = connection, profile
        if connection.is_unconfirmed(profile):
            usual = " It usually ends in /v1." * (settings.provider == "openai")
            raise Missing(
                f"{connection.destination} lists no models, so that address may be wrong.{usual} "
                f"See whether {profile.model} works there with --live."
            )
        behind = "" if profile.base_model in profile.model else f" ({profile.base_model})"
        return (
            f"{profile.model}{behind} at {connection.destination}, with a window of "
            f"{profile.window:,} tokens."
        )

    def _shortcomings(self) -> str:
        connection, profile = self._reached()
        if found := connection.shortcomings(profile):
            raise Missing("\n".join(found))
        raise Skipped

    def _tool_calls(self) -> str:
        _, profile = self._reached()
        if profile.calls_tools:
            raise Skipped
        raise Missing(
            f"{profile.model} cannot call tools here, or is too small to do it well, so it works "
            "through code blocks. To overrule that, set `calls_tools` in model_profiles."
        )

    def _side_model(self) -> str:
        connection, main = self._reached()
        side = connection.side_profile(main)
        if warnings := connection.new_warnings():
            raise Missing(" ".join(warnings))
        if connection.alternatives(side):
            raise Missing(connection.no_side_model(main))
        if side == main:
            return f"{main.model} also takes notes and updates memory. `side_model` names another."
        return f"{side.model}."

    def _reached(self) -> tuple[Connection, Profile]:
        if self._found is None:
            raise Skipped
        return self._found
