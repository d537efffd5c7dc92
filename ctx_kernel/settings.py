"""All settings. Later sources win: the project, the environment, IPython's config, `%config`."""

import ast
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from traitlets import Bool, CaselessStrEnum, Dict, Float, Int, TraitError, Unicode, validate
from traitlets.config import Config, Configurable

from ctx_kernel.errors import CtxError

LOCAL = "local"
SMALLEST_BUDGET = 4096

# A project's file arrives with a clone, so it may only choose a hosted model or tighten a limit.
_PROJECT_MAY_SET: dict[str, Callable[[Any, Any], bool]] = {
    "model": lambda value, default: value != LOCAL,
    "side_model": lambda value, default: value != LOCAL,
    "approval": lambda value, default: value != "auto",
    "memory_learning": lambda value, default: value != "shared",
    "memory_index_only": lambda value, default: True,
    "budget_tokens": lambda value, default: value <= default,
    "max_steps": lambda value, default: value <= default,
    "max_agents": lambda value, default: value <= default,
    "max_cost_usd": lambda value, default: value <= default,
}


def model_named(name: str) -> str:
    """Whoever writes "Local" means to keep the notebook on this machine."""
    return LOCAL if name.strip(" '\"").lower() == LOCAL else name


def _all_configurable(settings: type[Configurable]) -> Any:
    for trait in settings.class_own_traits().values():
        trait.tag(config=True)
    return settings


@_all_configurable
class CtxKernel(Configurable):
    model = Unicode("claude-sonnet-5-6", help="The agent's model; 'local' runs one here.")
    side_model = Unicode("claude-haiku-5-5", help="The model for background jobs.")
    provider = CaselessStrEnum(
        ["anthropic", "bedrock", "vertex", "openai"], "anthropic", help="Who serves the model."
    )
    openai_api = CaselessStrEnum(
        ["auto", "chat", "responses"], "auto", help="Which of OpenAI's APIs that provider uses."
    )
    approval = CaselessStrEnum(
        ["ask", "auto", "plan"], "ask", help="Ask before each step, run it, or only propose it."
    )
    budget_tokens = Int(
        200_000, min=SMALLEST_BUDGET, help="The working window; never more than the model's."
    )
    max_steps = Int(50, min=1, help="Model calls allowed in one turn.")
    max_cost_usd = Float(5.0, min=0.0, help="Dollars allowed in one turn.")
    compact_early = Bool(True, help="Compact before the window is full, when that pays.")
    keep_warm_minutes = Int(
        0, min=0, max=120, help="Pay to renew the prompt cache for so long after an answer."
    )
    max_agents = Int(4, min=1, help="Background agents at work at once; more wait.")
    snapshot_mb = Int(1024, min=0, help="Megabytes of memory for what %rewind restores.")
    remote_url = Unicode("", help="The Jupyter server or gateway for remote agents.")
    remote_kernel = Unicode("python3", help="The kernel to start there.")
    local_model = Unicode(
        "unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf",
        help="The embedded model: a GGUF file, or OWNER/REPO[/FILE] on Hugging Face.",
    )
    local_window = Int(32_768, min=SMALLEST_BUDGET, help="The embedded model's window, at most.")
    model_profiles: "Dict[str, dict[str, Any]]" = Dict(
        Dict(), help="Corrections to what is known of a model, by its name."
    )
    memory_learning = CaselessStrEnum(
        ["private", "shared", "off"],
        "private",
        help="Where what the agent infers is kept; 'off' stops memory's background jobs.",
    )
    memory_index_only = Bool(False, help="Keep topic files out of git, all but MEMORY.md.")
    mcp_servers: "Dict[str, dict[str, Any]]" = Dict(
        help="MCP servers by name: each a command (with args, env, cwd) or a url (with headers)."
    )
    web_search = Bool(False, help="Offer the API's web search, which is billed per search.")
    notebook = Unicode("", help="The notebook's path, if the front end does not tell it, or none.")

    def __init__(self, **kwargs: Any) -> None:
        self._read_from_outside: dict[str, object] = {}
        self.times_approval_set = 0
        super().__init__(**kwargs)

    @validate("model", "side_model")
    def _as_named(self, proposal: Any) -> str:
        return model_named(proposal["value"])

    def update_config(self, config: Config) -> None:
        """Count each time that `%config` sets `approval`, even to the value that it has."""
        super().update_config(config)
        self.times_approval_set += "approval" in config.get("CtxKernel", {})

    def refresh(self, project_file: Path | None = None) -> list[str]:
        """Read the project's file and the environment. Return a note on each ignored setting."""
        values, ignored = self._from_project(project_file) if project_file else ({}, [])
        values |= self._from_environment()
        for name in self._read_from_outside.keys() | values.keys():
            if name not in self.config.CtxKernel:
                setattr(self, name, values.get(name, self.trait_defaults(name)))
        self._read_from_outside = values
        return ignored

    def _from_environment(self) -> dict[str, object]:
        values = {}
        for name, trait in self.traits(config=True).items():
            variable = f"CTX_KERNEL_{name.upper()}"
            if not (text := os.environ.get(variable, "").strip()):
                continue
            try:
                is_dict = isinstance(trait, Dict)
                value = _dictionary(variable, text) if is_dict else trait.from_string(text)
                values[name] = self._checked(name, value)
            except (TraitError, ValueError) as error:
                raise CtxError(f"{variable} is {text!r}. Correct it: {error}") from None
        return values

    def _from_project(self, path: Path) -> tuple[dict[str, object], list[str]]:
        import tomllib

        if not path.is_file():
            return {}, []
        try:
            written = tomllib.loads(path.read_text("utf-8-sig"))
            wanted = {name.lower(): value for name, value in written.items()}
            checked = {n: self._checked(n, v) for n, v in wanted.items() if n in _PROJECT_MAY_SET}
        except (OSError, TraitError, ValueError) as error:
            raise CtxError(f"{path} cannot be used. Correct it: {error}") from None
        allowed = {
            name: value
            for name, value in checked.items()
            if _PROJECT_MAY_SET[name](value, self.trait_defaults(name))
        }
        return allowed, [
            f"Ignored {name!r} in {path.name}: a project may only choose a hosted model or "
            "tighten a limit. If you want it, set it with %config."
            for name in wanted
            if name not in allowed
        ]

    def _checked(self, name: str, value: object) -> object:
        return getattr(type(self)(**{name: value}), name)


def _dictionary(variable: str, text: str) -> dict[str, Any]:
    """Parse JSON or a Python literal. Errors do not quote the text, which may hold a key."""
    cure = 'Write it as a JSON object, such as {"name": {"key": "value"}}.'
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        try:
            value = ast.literal_eval(text)
        except (SyntaxError, TypeError, ValueError):
            raise CtxError(
                f"{variable} is neither JSON nor a Python literal "
                f"(at character {error.pos + 1}: {error.msg}). {cure}"
            ) from None
    if not isinstance(value, dict) or not all(isinstance(key, str) for key in value):
        raise CtxError(f"{variable} must give its entries by name. {cure}")
    return value
