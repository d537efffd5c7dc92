"""Ask a server about a model, in whichever way that server answers.

A description holds the fields of `Profile` that the server could tell, and may also hold:

- `prices`, and `price_factor` for an endpoint that charges more than the list;
- `server`: "anthropic", "litellm", "ollama", "llama.cpp" or "vllm";
- `alternatives`: the models that the server lists, if the one asked for is not among them.
"""

import ipaddress
import re
from typing import Any, Protocol
from urllib.parse import quote, urlsplit

from ctx_kernel.model import catalog
from ctx_kernel.model.failures import ModelUnavailable, Transient, Unauthorized

Description = dict[str, Any]

_SMALL_MODEL = 10e9  # Models with fewer parameters write code far better than they call tools.
_OLLAMA_DEFAULT_WINDOW = 4096
_LOAD_SECONDS = 300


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
    served = {entry["id"]: entry for entry in _entries(fetch("/v1/models"), "data", "id")}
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
    if set(optional("/api/version")) == {"version"}:
        return _ollama(name, list(served), optional)
    deployments = _entries(optional("/v1/model/info"), "data", "model_name")
    if name not in served:
        name = _alias_for(name, deployments)
    found = _gateway(served.get(name, {}), [x for x in deployments if x["model_name"] == name])
    if served and name not in served:
        found["alternatives"] = list(served)
    return found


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
    return {
        "server": "llama.cpp",
        "model": entry["id"],
        "base_model": "",  # It is not Claude, whatever name it goes by.
        "window": entry["meta"]["n_ctx"],
        "vision": bool((props.get("modalities") or {}).get("vision")),
        "calls_tools": bool(has_tools) and not _is_small(entry["meta"].get("n_params")),
        "takes_grammar": True,
    }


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
    found = _without_unknowns(
        model=entry.get("id"),
        window=entry.get("max_input_tokens") or entry.get("context_length"),
        max_output=entry.get("max_output_tokens"),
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
