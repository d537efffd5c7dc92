"""Ask a server about a model, in whichever way that server answers.

A description holds the fields of `Profile` that the server could tell, and may also hold:

- `prices`, and `price_factor` for an endpoint that charges more than the list;
- `listed_as`: the host's and the model's ids in genai-prices;
- `server`: "anthropic", "litellm", "ollama", "llama.cpp", "vllm", "lm studio" or "listed";
- `tuning`: fields to add to each request;
- `side_model`: the host's own model for side jobs;
- `caches_unasked`, if the server needs no marks to cache a prompt;
- `alternatives`: the models that the server lists, if the one asked for is not among them;
- `is_unconfirmed`, if the server lists no model at all.
"""

import ipaddress
import re
from typing import Any, Protocol
from urllib.parse import quote, urlsplit

from ctx_kernel.model import catalog
from ctx_kernel.model.failures import ModelUnavailable, Transient, Unauthorized
from ctx_kernel.settings import CtxKernel

Description = dict[str, Any]

_DEFAULTS = (CtxKernel.model.default_value, CtxKernel.side_model.default_value)
_SMALL_MODEL = 10e9  # Models with fewer parameters write code far better than they call tools.
_OLLAMA_DEFAULT_WINDOW = 4096
_LOAD_SECONDS = 300
SHORT_REPLY = 1024  # A small model can ramble for as long as it is allowed.
_LLAMA_CPP_TEMPERATURE = 0.8


class Fetch(Protocol):
    def __call__(
        self, path: str, body: dict[str, Any] | None = None, seconds: float = ...
    ) -> dict[str, Any]: ...


def describe(model: str, url: str, fetch: Fetch) -> Description:
    def optional(path: str, body: dict[str, Any] | None = None, seconds: float = 10) -> Any:
        """A key that is good for the API may be refused elsewhere, and a firewall may hang up."""
        try:
            return fetch(path, body, seconds)
        except (Unauthorized, Transient):
            return {}

    page = fetch(f"/v1/models/{quote(model)}")
    if page.get("type") == "model":
        return _anthropic(page)
    # Gemini lists its models as "models/…", and takes their names either way.
    listed = _entries(fetch("/v1/models"), "data", "id")
    served = {re.sub("^models/(?=gem)", "", entry["id"]): entry for entry in listed}
    if page.get("id") and model not in served:
        served[model] = page
    name = next(iter(served)) if len(served) == 1 else model
    entry = served.get(name, {})
    if (entry.get("meta") or {}).get("n_ctx"):
        return _llama_cpp(entry, optional("/props")) | {"prices": catalog.FREE}
    if window := entry.get("max_model_len"):
        # Hosts that charge by the token run vLLM too.
        price = {"prices": catalog.FREE} if _is_private(url) else {}
        return {"server": "vllm", "model": name, "base_model": "", "window": window} | price
    is_listed = not _is_private(url) and catalog.lists_host(url)  # It has no other pages to ask.
    if not is_listed and set(optional("/api/version")) == {"version"}:
        return _ollama(name, list(served), optional)
    if entry.get("owned_by") == "organization_owner":
        return _lm_studio(name, optional(f"/api/v0/models/{quote(name)}"))
    deployments = [] if is_listed else _entries(optional("/v1/model/info"), "data", "model_name")
    name = name if model in _DEFAULTS else model  # A model that the user chose is not replaced.
    if name not in served:
        name = _alias_for(name, deployments)
    found = _gateway(served.get(name, {}), [x for x in deployments if x["model_name"] == name])
    if served and name not in served:
        found["alternatives"] = list(served)
    if not (served or deployments):
        found["is_unconfirmed"] = True
    if not catalog.claude_in(runs := found.get("base_model", name)):
        found = catalog.listing(runs, url) | found
    return found | ({"server": "listed"} if is_listed else {}) | ({"model": name} if served else {})


def _anthropic(page: dict[str, Any]) -> Description:
    def supported(*path: str) -> bool | None:
        node = page.get("capabilities") or {}
        for key in path:
            node = node.get(key) or {}
        return node.get("supported")

    return _without_unknowns(
        server="anthropic",
        base_model=catalog.claude_in(page.get("id") or "") or None,
        window=page.get("max_input_tokens"),
        max_output=page.get("max_tokens"),
        vision=supported("image_input"),
        thinks=supported("thinking", "types", "adaptive"),
        clears=supported("context_management", "clear_tool_uses_20250919"),
    )


def _llama_cpp(entry: dict[str, Any], props: dict[str, Any]) -> Description:
    template = props.get("chat_template_caps") or {}
    has_tools = template.get("supports_tools", True) and template.get("supports_tool_calls", True)
    is_small = _is_small(entry["meta"].get("n_params"))
    # A small model is run as on the embedded server, but for a temperature that the user chose.
    tuning: Description = {"chat_template_kwargs": {"enable_thinking": False}}
    sampling = (props.get("default_generation_settings") or {}).get("params") or {}
    if round(sampling.get("temperature", 0), 2) == _LLAMA_CPP_TEMPERATURE:
        tuning["temperature"] = 0.2
    return {
        "server": "llama.cpp",
        "model": entry["id"],
        "base_model": "",  # It is not Claude, whatever name it goes by.
        "window": entry["meta"]["n_ctx"],
        "vision": bool((props.get("modalities") or {}).get("vision")),
        "calls_tools": bool(has_tools) and not is_small,
        "takes_grammar": True,
    } | ({"tuning": tuning, "max_output": SHORT_REPLY} if is_small else {})


def _lm_studio(name: str, page: dict[str, Any]) -> Description:
    found = {"server": "lm studio", "model": name, "base_model": "", "prices": catalog.FREE}
    window = page.get("loaded_context_length")  # It is known only once the model is loaded.
    return found | _without_unknowns(window=window, vision=page.get("type") == "vlm")


def _ollama(name: str, served: list[str], fetch: Fetch) -> Description:
    shown = fetch("/api/show", {"model": name})
    if not shown and name not in served:
        have = f"It has {', '.join(served)}" if served else "It has none at all"
        raise ModelUnavailable(
            f"Ollama has no model {name!r}. {have}. Choose one with "
            '%config CtxKernel.model = "…", or get one with `ollama pull`.'
        )
    facts, abilities = shown.get("model_info") or {}, shown.get("capabilities")
    has_tools = abilities is None or "tools" in abilities  # Older versions do not say.
    found = {
        "server": "ollama",
        "model": name,
        "base_model": "",  # It is not Claude, whatever name it goes by.
        "vision": "vision" in (abilities or []),
        "calls_tools": has_tools and not _is_small(facts.get("general.parameter_count")),
    }
    trained = facts.get(f"{facts.get('general.architecture')}.context_length")
    if shown.get("remote_host"):  # The model runs in Ollama's cloud, with its whole window.
        return found | _without_unknowns(window=trained)
    # The window is settled only once the model is loaded, which a request with no prompt does.
    fetch("/api/generate", {"model": name}, _LOAD_SECONDS)
    loaded = {x["name"]: x.get("context_length") for x in _entries(fetch("/api/ps"), "models")}
    asked = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
    expected = int(asked[1]) if asked else _OLLAMA_DEFAULT_WINDOW
    window = loaded.get(name) or loaded.get(f"{name}:latest") or expected
    return found | {"window": window, "prices": catalog.FREE}


def _gateway(entry: dict[str, Any], deployments: list[dict[str, Any]]) -> Description:
    windows = ("max_input_tokens", "context_length", "context_window", "max_context_length")
    architecture = entry.get("architecture")
    reads = architecture.get("input_modalities") if isinstance(architecture, dict) else None
    found = _without_unknowns(
        window=_tokens(entry, *windows),
        max_output=_tokens(entry, "max_output_tokens", "max_completion_tokens"),
        vision="image" in reads if reads else None,
    )
    if deployments:
        found["server"] = "litellm"
    if len(set(map(_model_behind, deployments))) != 1:  # In a mixed pool, each reply has to tell.
        return found
    info = deployments[0].get("model_info") or {}
    runs = _model_behind(deployments[0])
    return found | _without_unknowns(
        # A Bedrock ARN hides the model, so it rules out nothing.
        base_model=runs if runs and "arn:" not in runs else None,
        vision=info.get("supports_vision"),
        calls_tools=info.get("supports_function_calling"),
        prices=_litellm_prices(info),
    )


def _tokens(entry: dict[str, Any], *names: str) -> int | None:
    """Return the first of these counts that is given, even as text or as a float."""
    counts = (str(entry.get(name)).removesuffix(".0") for name in names)
    return next((int(x) for x in counts if x.isdecimal() and int(x)), None)


def _model_behind(deployment: dict[str, Any]) -> str:
    names = [
        (deployment.get("model_info") or {}).get("base_model") or "",
        (deployment.get("litellm_params") or {}).get("model") or "",
    ]
    return next(filter(None, [*map(catalog.claude_in, names), *names]), "")


def _alias_for(model: str, deployments: list[dict[str, Any]]) -> str:
    """The gateway may have the very model that was asked for, under a name of its own."""
    return next((x["model_name"] for x in deployments if _model_behind(x) == model), model)


def _litellm_prices(info: dict[str, Any]) -> catalog.Prices | None:
    fresh, output = info.get("input_cost_per_token"), info.get("output_cost_per_token")
    if not (fresh and output):  # LiteLLM has said 0 for a model that it does not know.
        return None
    written = info.get("cache_creation_input_token_cost") or fresh
    read = info.get("cache_read_input_token_cost") or fresh
    return catalog.Prices(*map(float, (fresh, output, written, read))).times(1e6)


def _entries(page: dict[str, Any], under: str, key: str = "name") -> list[dict[str, Any]]:
    return [x for x in page.get(under) or [] if isinstance(x, dict) and x.get(key)]


def _without_unknowns(**facts: Any) -> Description:
    return {name: value for name, value in facts.items() if value is not None}


def _is_small(parameters: int | None) -> bool:
    return 0 < (parameters or 0) < _SMALL_MODEL


def _is_private(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host  # localhost, or a name on the local network
