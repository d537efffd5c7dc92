"""A server of the Messages API, reached through the SDK."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anthropic
from pydantic import RootModel

from ctx_kernel.context.items import text_blocks
from ctx_kernel.context.tokens import rough_count
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Source
from ctx_kernel.model import discovery, failures, grammar_replies, providers
from ctx_kernel.model.protocol import ATTEMPTS, Listener, ModelServer, Reply, Stop, Usage

_LONGEST_WAIT = 60.0
_SHORTEST_KEY = 8  # A shorter key is a placeholder, such as "ollama".
_STOPS = {stop.value: stop for stop in Stop} | {"stop_sequence": Stop.FINISHED}
_UPDATES_BETA = "thinking-display-updates-2026-08-18"


class AnthropicServer(ModelServer):
    embedded = False

    def __init__(self, provider: str, api_key: str = "", **options: Any) -> None:
        if api_key:
            options["api_key"] = api_key
        self._provider = providers.start(provider, options)
        self._sdk = self._provider.sdk
        self.has_credentials = self._provider.has_credentials
        self.takes_key = self._provider.takes_key
        self.url = providers.url_of(self._sdk)
        self.destination = self._provider.destination
        self.requires_key = self._sdk.base_url.host == "api.anthropic.com"

    def describe(self, model: str) -> dict[str, Any]:
        return self._provider.describe(model) or discovery.describe(model, self.url, self._get)

    def admit(self) -> None:
        """A hosted server takes any number of requests at once."""

    def ask(
        self,
        body: dict[str, Any],
        source: Source,
        listener: Listener,
        bill: Callable[[Usage], None],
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
        bill: Callable[[Usage], None],
    ) -> Reply:
        headers: dict[str, str] = {"x-ctx-source": source}
        if betas := betas_for(body):
            headers["anthropic-beta"] = ",".join(betas)
        sdk = self._provider.client_for(body["model"])
        if "grammar" in body:
            return self._held_to_grammar(sdk, body, headers, listener, bill)
        url = providers.url_of(sdk)
        message = stream = None
        after_update = False  # After a progress update, the next words start a paragraph.
        try:
            with sdk.beta.messages.stream(
                model=body["model"],
                max_tokens=body["max_tokens"],
                messages=[],
                extra_body=_as_extra(body),
                extra_headers=headers,
            ) as stream:
                for event in stream:
                    message = stream.current_message_snapshot
                    if (words := _words(event, _UPDATES_BETA in betas)) is None:
                        continue
                    listener.text(f"\n\n{words}" if words and after_update else words)
                    after_update = not words and message.content[-1].type == "thinking"
                    if event.type == "text" and listener.has_enough(event.snapshot):
                        # Usage is final only at the end of a stream, so the bill gets an estimate.
                        message.usage.output_tokens = rough_count(event.snapshot)
                        return Reply(text_blocks(event.snapshot), Stop.FINISHED)
        except anthropic.AnthropicError as error:
            raise self._explained(error, sdk) from error
        except CtxError:
            raise
        except Exception as error:  # A cloud's sign-in or a garbled stream may raise anything.
            if stream is None:
                cure = self._provider.cures.credentials
                raise CtxError(f"Nothing could be sent: {error}\n{cure}") from error
            raise failures.Transient(f"The reply from {url} was garbled.") from error
        finally:
            if message:  # A reply that was cut or interrupted is paid for too.
                bill(_usage(message.usage.to_dict()))
        if not (stream and message) or message.stop_reason not in _STOPS:
            raise failures.Transient(f"The reply from {url} was cut short.\nTry again.")
        # LiteLLM puts the alias in the reply, and the real name in a header.
        model = stream.response.headers.get("x-litellm-model-name") or message.model or ""
        return _reply(message.to_dict(mode="json", warnings=False), model)

    def _held_to_grammar(
        self,
        sdk: anthropic.Anthropic,
        body: dict[str, Any],
        headers: dict[str, str],
        listener: Listener,
        bill: Callable[[Usage], None],
    ) -> Reply:
        try:
            return grammar_replies.ask(sdk, body, headers, listener, bill)
        except anthropic.AnthropicError as error:
            failure = self._explained(error, sdk)
            if isinstance(failure, failures.Overflow | failures.Transient):
                raise failure from error
            # A proxy may pass on only the Messages API. Any other cause will show again there.
            raise failures.ExtraUnsupported(str(failure), "takes_grammar") from error

    def _get(
        self, path: str, body: dict[str, Any] | None = None, seconds: float = 10
    ) -> dict[str, Any]:
        """Fetch a page of JSON, or {} if the server has none. With a body, send a POST."""
        sdk = self._sdk.with_options(timeout=seconds)
        try:
            if body is None:
                found = sdk.get(path, cast_to=object)
            else:
                found = sdk.post(path, body=body, cast_to=object)
        except anthropic.AnthropicError as error:
            failure = self._explained(error, sdk)
            answered = isinstance(error, anthropic.APIStatusError)
            if answered and not isinstance(failure, failures.Unauthorized):
                return {}
            raise failure from error
        except ValueError:  # The page only claimed to be JSON.
            return {}
        return found if isinstance(found, dict) else {}

    def _explained(self, error: anthropic.AnthropicError, sdk: anthropic.Anthropic) -> CtxError:
        cures = self._provider.cures
        if isinstance(error, anthropic.APIStatusError):
            status = error.status_code
            message = failures.message_in(error.body, status)
            key = getattr(sdk, "api_key", None) or ""
            if len(key) >= _SHORTEST_KEY:  # Some servers quote the key, and errors are saved.
                message = message.replace(key, "[the key]")
            return failures.from_status(status, error.type, message, error.error_code, cures)
        if isinstance(error, anthropic.APIConnectionError):
            url = providers.url_of(sdk)
            return failures.Transient(f"The connection to {url} failed.\n{cures.address}")
        return CtxError(f"The Anthropic SDK failed: {error}\n{cures.credentials}")


def betas_for(body: dict[str, Any]) -> list[str]:
    wanted = {
        "context-management-2025-06-27": "context_management" in body,
        _UPDATES_BETA: body.get("thinking", {}).get("display") == "updates",
    }
    return [beta for beta, is_wanted in wanted.items() if is_wanted]


def _words(event: Any, with_updates: bool) -> str | None:
    """Return the words that an event adds for the user: "" at a passage's end, None for none."""
    if event.type == "text":
        return str(event.text)
    # When updates are asked for, they are the only thinking that has any text.
    if with_updates and event.type == "thinking":
        return event.thinking or None
    if event.type == "content_block_stop":
        block = event.content_block
        if block.type == "text" or (with_updates and block.type == "thinking" and block.thinking):
            return ""
    return None


def _as_extra(body: dict[str, Any]) -> dict[str, Any]:
    """Wrap the messages in a pydantic model, since the SDK is slow to walk plain data."""
    # Vertex moves the model's name into the URL, so the name must not be added back here.
    rest = {key: value for key, value in body.items() if key != "model"}
    return rest | {"messages": RootModel[Any](body["messages"])}


def _reply(message: dict[str, Any], model: str) -> Reply:
    edits = (message.get("context_management") or {}).get("applied_edits") or []
    blocks = [
        {"type": "text", "text": block["text"]} if block["type"] == "text" else block
        for block in message["content"]
        if block["type"] != "text" or block["text"].strip()  # Blank text cannot be sent back.
    ]
    details = message.get("stop_details") or {}
    return Reply(
        blocks,
        _STOPS[message["stop_reason"]],
        _usage(message["usage"]),
        ": ".join(filter(None, [details.get("category"), details.get("explanation")])),
        sum(edit.get("cleared_tool_uses", 0) for edit in edits),
        model,
        # Imitations of the API do not split cache writes by how long they last.
        "ephemeral_5m_input_tokens" in (message["usage"].get("cache_creation") or {}),
    )


def _usage(reported: dict[str, Any]) -> Usage:
    def count(field: str, group: str = "") -> int:
        return int(((reported.get(group) or {}) if group else reported).get(field) or 0)

    return Usage(
        count("input_tokens"),
        count("cache_read_input_tokens"),
        count("cache_creation_input_tokens"),
        count("output_tokens"),
        count("ephemeral_1h_input_tokens", "cache_creation"),
        count("thinking_tokens", "output_tokens_details"),
        count("web_search_requests", "server_tool_use"),
    )


def _wait_asked_for(cause: BaseException | None, otherwise: float) -> float:
    if isinstance(cause, anthropic.APIStatusError):
        with suppress(KeyError, ValueError):
            return max(0.0, min(_LONGEST_WAIT, float(cause.response.headers["retry-after"])))
    return otherwise
