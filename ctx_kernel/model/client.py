"""One server, reached through the SDK: look up its models and stream their replies."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import anthropic
from pydantic import RootModel

from ctx_kernel.context.items import text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Source
from ctx_kernel.model import failures, providers
from ctx_kernel.model.reply import ATTEMPTS, Listener, Reply

_LONGEST_WAIT = 60.0
_NO_KEY = "no-key"  # the SDK insists on one, and a local server may not
_COMPLETE = {
    "end_turn", "tool_use", "stop_sequence", "max_tokens", "model_context_window_exceeded",
    "refusal", "schema_enforcement_failed", "pause_turn",
}  # fmt: skip


class Server:
    def __init__(self, provider: str, api_key: str = "", **options: Any) -> None:
        self._provider, self.embedded = provider, False
        if api_key:
            options["api_key"] = api_key
        sdk = providers.client_for(provider, **options)
        self.has_credentials = provider != "anthropic" or bool(
            sdk.api_key or sdk.auth_token or sdk.credentials
        )
        self._sdk = sdk if self.has_credentials else sdk.with_options(api_key=_NO_KEY)
        self._cure = providers.CURES[provider]
        self.url = str(sdk.base_url.copy_with(userinfo=b"")).rstrip("/")
        self.is_anthropic = sdk.base_url.host == "api.anthropic.com"

    def describe(self, model: str) -> dict[str, Any]:
        """The fields of a profile that the server can tell, `model` too if it has just one."""
        if self._provider != "anthropic":  # the clouds have no Models API
            return {"model": providers.model_id(self._provider, model)}
        if info := self._get(f"/v1/models/{quote(model)}"):
            return _from_models_api(info)
        served = self._get("/v1/models").get("data") or []
        only = served[0] if len(served) == 1 else None
        entry = next((entry for entry in served if entry.get("id") == model), only) or {}
        window = (entry.get("meta") or {}).get("n_ctx") or entry.get("max_model_len")
        if not window:
            return {"model": entry["id"]} if entry else {}
        # llama.cpp or vLLM, whatever name the model goes by. They ignore these features.
        found = dict.fromkeys(["thinks", "caches", "clears", "defers_tools"], False)
        vision = (self._get("/props").get("modalities") or {}).get("vision", False)
        return found | {"model": entry["id"], "window": window, "vision": vision}

    def admit(self) -> None:
        """Called before a request is recorded as sent. Raises `Postponed` if it has to wait."""

    def ask(
        self,
        body: dict[str, Any],
        source: Source,
        listener: Listener,
        bill: Callable[[dict[str, Any]], None],
        attempts: int = ATTEMPTS,
    ) -> Reply:
        """Retry here rather than in the SDK, which does not once a stream has begun."""
        for attempt in range(1, attempts):
            try:
                return self._stream(body, source, listener, bill)
            except failures.Transient as failure:
                seconds = _wait_asked_for(failure.__cause__, 0.25 * 2**attempt)
                listener.retrying(str(failure).splitlines()[0], seconds)
                time.sleep(seconds)
        return self._stream(body, source, listener, bill)

    def _stream(
        self,
        body: dict[str, Any],
        source: Source,
        listener: Listener,
        bill: Callable[[dict[str, Any]], None],
    ) -> Reply:
        headers: dict[str, str] = {"x-ctx-source": source}
        if "context_management" in body:
            headers["anthropic-beta"] = "context-management-2025-06-27"
        message = stream = None
        try:
            with self._sdk.beta.messages.stream(
                model=body["model"],
                max_tokens=body["max_tokens"],
                messages=[],
                extra_body=_as_extra(body),
                extra_headers=headers,
            ) as stream:
                for event in stream:
                    message = stream.current_message_snapshot
                    if event.type == "text":
                        listener.text(event.text)
                        if listener.has_enough(event.snapshot):
                            # Usage is final only at the end of a stream, so none is passed on.
                            return Reply(text_blocks(event.snapshot), "end_turn", {})
                    elif event.type == "content_block_stop" and event.content_block.type == "text":
                        listener.text("")
        except anthropic.AnthropicError as error:
            raise self._explained(error) from error
        except CtxError:
            raise
        except Exception as error:  # of any kind, from a cloud's sign-in or a garbled stream
            if stream is None:
                raise CtxError(f"Nothing could be sent: {error}\n{self._cure}") from error
            raise failures.Transient(f"The reply from {self.url} was garbled.") from error
        finally:
            if message:  # a reply that was cut or interrupted is paid for too
                bill(message.usage.to_dict())
        if not message or message.stop_reason not in _COMPLETE:
            raise failures.Transient(f"The reply from {self.url} was cut short.\nTry again.")
        return _reply(message.to_dict(mode="json", warnings=False))

    def _get(self, path: str) -> dict[str, Any]:
        try:
            found = self._sdk.with_options(timeout=10).get(path, cast_to=object)
        except anthropic.AnthropicError as error:
            if isinstance(error, anthropic.APIStatusError) and error.status_code != 401:
                return {}
            raise self._explained(error) from error
        return found if isinstance(found, dict) else {}

    def _explained(self, error: anthropic.AnthropicError) -> CtxError:
        if isinstance(error, anthropic.APIStatusError):
            message = error.api_message or error.message[:500]
            if error.status_code in (401, 403):
                refused = failures.Unauthorized if error.status_code == 401 else CtxError
                return refused(f"{self.url} refused the request: {message}\n{self._cure}")
            return failures.from_status(error.status_code, error.type, message, error.error_code)
        if isinstance(error, anthropic.APIConnectionError):
            cure = "Check your network and ANTHROPIC_BASE_URL."
            return failures.Transient(f"The connection to {self.url} failed.\n{cure}")
        return CtxError(f"The Anthropic SDK failed: {error}\n{self._cure}")


def _as_extra(body: dict[str, Any]) -> dict[str, Any]:
    """The SDK walks plain data in Python, most of a step's work. A model it leaves to pydantic."""
    rest = {key: value for key, value in body.items() if key != "model"}  # Vertex moves that one
    return rest | {"messages": RootModel[Any](body["messages"])}


def _reply(message: dict[str, Any]) -> Reply:
    edits = (message.get("context_management") or {}).get("applied_edits") or []
    blocks = [
        {"type": "text", "text": block["text"]} if block["type"] == "text" else block
        for block in message["content"]
        if block["type"] != "text" or block["text"].strip()  # blank text cannot be sent back
    ]
    return Reply(
        blocks,
        message["stop_reason"],
        message["usage"],
        message.get("stop_details") or {},
        sum(edit.get("cleared_tool_uses", 0) for edit in edits),
    )


def _from_models_api(info: dict[str, Any]) -> dict[str, Any]:
    def supported(*path: str) -> bool | None:
        node = info.get("capabilities") or {}
        for key in path:
            node = node.get(key) or {}
        return node.get("supported")

    found = {
        "window": info.get("max_input_tokens"),
        "max_output": info.get("max_tokens"),
        "vision": supported("image_input"),
        "thinks": supported("thinking", "types", "adaptive"),
        "clears": supported("context_management", "clear_tool_uses_20250919"),
    }
    return {name: value for name, value in found.items() if value is not None}


def _wait_asked_for(cause: BaseException | None, otherwise: float) -> float:
    if isinstance(cause, anthropic.APIStatusError):
        with suppress(KeyError, ValueError):
            return max(0.0, min(_LONGEST_WAIT, float(cause.response.headers["retry-after"])))
    return otherwise
