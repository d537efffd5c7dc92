"""How servers that speak the Messages API differ from Anthropic's."""

import json

from . import models, rules
from .cache import BreakpointCache, NoCache, SlotCache
from .clearing import apply_edits
from .script import Fault, Rejected, invalid, not_found


def _foreign_error(code, kind, message, **extra):
    body = {"error": {"code": code, "message": message, "type": kind, **extra}}
    return Fault("status", message, code, body)


class Anthropic:
    runs_claude = True  # thinks, checks signatures, refuses prefill and applies context edits
    defers_tools = True
    rules = rules.ALL
    cache = BreakpointCache
    bad_key = Fault.status(401, "authentication_error", "invalid x-api-key")

    def edited(self, prompt):
        return apply_edits(prompt)

    def passed_on(self, headers):
        """The request's headers, as the model's own server gets them."""
        return headers

    def screen(self, wire):
        """Refuse a request to one of OpenAI's APIs, before it is restated."""

    def reply_headers(self, name):
        return {}

    def reply_name(self, name):
        return name

    def look_up(self, path, body, window):
        """Answer a POST that is not a message."""
        raise Rejected(not_found(path))

    def model(self, name):
        if name not in models.CLAUDE:
            raise Rejected(not_found(f"model: {name}"))
        return models.CLAUDE[name]

    def admit(self, prompt, window):
        """The number of tokens that reach the model."""
        if prompt.tokens > window:
            raise Rejected(self.overflow(prompt.tokens, window))
        return prompt.tokens

    def overflow(self, tokens, window):
        return invalid(f"prompt is too long: {tokens} tokens > {window} maximum")

    def pages(self, window):
        """Everything that a GET can fetch, by path."""
        listed = [models.describe(name, window) for name in models.CLAUDE]
        return _listing(listed) | _details(listed)


class Sliding(Anthropic):
    """By the other reading of how the server clears."""

    def edited(self, prompt):
        return apply_edits(prompt, slides=True)


class Gateway(Anthropic):
    """It lists its names for Claude models, and tells nothing else about them."""

    def __init__(self, aliases=None, names_replies=False, drops_betas=False):
        self.aliases = aliases or {name: name for name in models.CLAUDE}
        self._names_replies, self._drops_betas = names_replies, drops_betas

    def model(self, name):
        return super().model(self.aliases.get(name, f"{name} (no such alias)"))

    def passed_on(self, headers):
        return headers | {"anthropic-beta": ""} if self._drops_betas else headers

    def reply_name(self, name):
        return self.aliases[name] if self._names_replies else name

    def pages(self, window):
        return _listing([_openai_model(name) for name in self.aliases])


class LiteLLM(Gateway):
    """As version 1.108 with no database. `model_info`: whether the key may read that page."""

    bad_key = _foreign_error(400, "no_db_connection", "No connected db.")

    def __init__(self, aliases=None, model_info=True):
        super().__init__(aliases)
        self._model_info = model_info

    def model(self, name):
        if name not in self.aliases:
            message = f"anthropic_messages: Invalid model name passed in model={name}."
            raise Rejected(invalid(message))
        return super().model(name)

    def reply_headers(self, name):
        return {"x-litellm-model-name": f"anthropic/{self.aliases[name]}"}

    def overflow(self, tokens, window):
        upstream = super().overflow(tokens, window).text
        message = f"litellm.ContextWindowExceededError: AnthropicError - {upstream}"
        return _foreign_error(400, "invalid_request_error", message)

    def pages(self, window):
        limits = {"max_input_tokens": window, "max_output_tokens": 64_000}
        listed = [_openai_model(name, mode="chat", **limits) for name in self.aliases]
        deployments = [
            {
                "model_name": alias,
                "litellm_params": {"model": f"anthropic/{name}"},
                "model_info": {"supports_vision": True, "supports_function_calling": True} | limits,
            }
            for alias, name in self.aliases.items()
        ]
        info = {"/v1/model/info": {"data": deployments}} if self._model_info else {}
        return _listing(listed) | _details(listed) | info


class Local(Anthropic):
    """Real local servers accept broken pairs. These do not, so that tests still catch them."""

    runs_claude = False
    defers_tools = False
    rules = rules.PAIRING
    cache = NoCache

    def __init__(self, tools=True, parameters=30_000_000_000):
        self.tools, self.parameters = tools, parameters

    def model(self, name):
        return models.LOCAL


class Llama(Local):
    cache = SlotCache

    def admit(self, prompt, window):
        if prompt.of_type("image"):
            raise Rejected(_foreign_error(500, "server_error", "image input is not supported"))
        return super().admit(prompt, window)

    def overflow(self, tokens, window):
        message = (
            f"request ({tokens} tokens) exceeds the available context size ({window} tokens), "
            "try increasing it"
        )
        kind = "exceed_context_size_error"
        return _foreign_error(400, kind, message, n_prompt_tokens=tokens, n_ctx=window)

    def pages(self, window):
        props = {
            "default_generation_settings": {"n_ctx": window},
            "modalities": {"vision": False},
            "chat_template_caps": {"supports_tools": self.tools, "supports_tool_calls": self.tools},
        }
        meta = {"n_ctx": window, "n_ctx_train": 4 * window, "n_params": self.parameters}
        model = _openai_model("local-model", meta=meta)
        return _listing([model]) | {"/props": props}


class VLLM(Local):
    defers_tools = True

    def admit(self, prompt, window):
        if prompt.tools and not self.tools:
            message = (
                '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to '
                "be set"
            )
            raise Rejected(Fault.status(400, "BadRequestError", message))
        output = prompt.body["max_tokens"]
        if prompt.tokens + output <= window:
            return prompt.tokens
        # vLLM stops counting once the prompt cannot fit, so it reports only a lower bound.
        at_least = max(1, window - output + 1)
        message = (
            f"This model's maximum context length is {window} tokens. However, you requested "
            f"{output} output tokens and your prompt contains at least {at_least} input tokens, "
            f"for a total of at least {output + at_least} tokens."
        )
        raise Rejected(Fault.status(400, "BadRequestError", message))

    def pages(self, window):
        return _listing([_openai_model("local-model", max_model_len=window)])


class Ollama(Local):
    """As version 0.24. It tells its window only for a model that it has loaded."""

    def __init__(self, names=("local-model:latest",), **abilities):
        super().__init__(**abilities)
        self._names, self._loaded = names, set()

    def model(self, name):
        self._loaded.add(self._tagged(name))
        return models.LOCAL

    def admit(self, prompt, window):
        if prompt.tools and not self.tools:
            name = f"registry.ollama.ai/library/{self._tagged(prompt.body['model'])}"
            raise Rejected(invalid(f"{name} does not support tools"))
        return min(prompt.tokens, window)

    def pages(self, window):
        listed = [_openai_model(name) for name in self._names]
        untagged = [_openai_model(name.removesuffix(":latest")) for name in self._names]
        loaded = [{"name": name, "context_length": window} for name in self._loaded]
        own = {"/api/version": {"version": "0.24.0"}, "/api/ps": {"models": loaded}}
        return _listing(listed) | _details(listed + untagged) | own

    def look_up(self, path, body, window):
        name = self._tagged(body["model"])
        if path == "/api/generate":
            self._loaded.add(name)
            return {"model": name, "response": "", "done": True, "done_reason": "load"}
        facts = {"general.architecture": "llama", "llama.context_length": 4 * window}
        return {
            "capabilities": ["completion", "tools"] if self.tools else ["completion"],
            "model_info": facts | {"general.parameter_count": self.parameters},
        }

    def _tagged(self, name):
        tagged = name if ":" in name else f"{name}:latest"
        if tagged not in self._names:
            raise Rejected(not_found(f"model '{name}' not found"))
        return tagged


class OpenAI(Local):
    """It has both of OpenAI's APIs. `refuses` names a field that an imitation does not know."""

    cache = SlotCache
    bad_key = _foreign_error(401, "invalid_request_error", "Incorrect API key provided.")

    def __init__(self, refuses=None):
        self._refuses = refuses

    def screen(self, wire):
        if self._refuses and f'"{self._refuses}"' in json.dumps(wire):
            message = f"Failed to deserialize the JSON body: unknown variant `{self._refuses}`"
            raise Rejected(_foreign_error(400, "invalid_request_error", message))

    def overflow(self, tokens, window):
        message = "Your input exceeds the context window of this model. Please adjust your input."
        return _foreign_error(400, "invalid_request_error", message)

    def pages(self, window):
        return _listing([_openai_model("gpt-6.2-sol")])


FLAVOURS = {
    "anthropic": Anthropic,
    "litellm": LiteLLM,
    "llama": Llama,
    "vllm": VLLM,
    "ollama": Ollama,
}


def _openai_model(name, **extra):
    return {"id": name, "object": "model", "created": 0, "owned_by": "standin", **extra}


def _listing(listed):
    return {"/v1/models": {"data": listed, "has_more": False}}


def _details(listed):
    return {f"/v1/models/{model['id']}": model for model in listed}
