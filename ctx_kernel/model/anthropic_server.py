"""A server of the Messages API, reached through the SDK."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import anthropic
import httpx2
from anthropic.types.beta import BetaMessage
from pydantic import RootModel

from ctx_kernel.context.items import ECHO, text_blocks, text_of
from ctx_kernel.context.tokens import rough_count
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block, Source
from ctx_kernel.model import catalog, chat, failures, hosted, providers, translation
from ctx_kernel.model.protocol import Listener, Reply, Stop, Usage

_STOPS = {stop.value: stop for stop in Stop} | {"stop_sequence": Stop.FINISHED}
_UPDATES_BETA = "thinking-display-updates-2026-08-18"


class AnthropicServer(hosted.HostedServer):
    def __init__(self, provider: str, api_key: str = "", **options: Any) -> None:
        super().__init__()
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
        return self._provider.describe(model) or super().describe(model)

    def _stream(
        self,
        body: dict[str, Any],
        source: Source,
        listener: Listener,
        bill: Callable[[Usage], None],
    ) -> Reply:
        headers = self._headers(source)
        if betas := betas_for(body):
            headers["anthropic-beta"] = ",".join(betas)
        sdk = self._provider.client_for(body["model"])
        if "grammar" in body:
            return self._held_to_grammar(sdk, body, headers, listener, bill)
        url = providers.url_of(sdk)
        message = stream = None
        words = _Words(listener, body["model"], _UPDATES_BETA in betas)
        request = sdk.beta.messages.stream(
            model=body["model"],
            max_tokens=body["max_tokens"],
            messages=[],
            extra_body=_as_extra(body),
            extra_headers=headers,
        )
        try:
            with ExitStack() as opened:
                stream = hosted.interruptibly(opened.enter_context, request)
                if "json" in stream.response.headers.get("content-type", ""):  # It does not stream.
                    stream.response.read()
                    message = BetaMessage.construct(**stream.response.json())
                    words.say_all(message.to_dict(warnings=False)["content"])
                for event in hosted.interruptible(iter([] if message else stream)):
                    message = stream.current_message_snapshot
                    if said := words.enough_after(event):
                        # Usage is final only at the end of a stream, so the bill gets an estimate.
                        message.usage.output_tokens = rough_count(said)
                        return Reply(text_blocks(said), Stop.FINISHED)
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
            if message and message.usage:  # A reply that was cut or interrupted is paid for too.
                bill(_usage(message.usage.to_dict()))
        if not (stream and message) or message.stop_reason not in _STOPS:
            raise failures.Transient(f"The reply from {url} was cut short.\nTry again.")
        # LiteLLM puts the alias in the reply, and the real name in a header.
        model = stream.response.headers.get("x-litellm-model-name") or message.model or ""
        return _reply(message.to_dict(mode="json", warnings=False), model, words)

    def _held_to_grammar(
        self,
        sdk: anthropic.Anthropic,
        body: dict[str, Any],
        headers: dict[str, str],
        listener: Listener,
        bill: Callable[[Usage], None],
    ) -> Reply:
        """llama.cpp's Messages API ignores a grammar in silence, so use its Chat Completions."""
        sent = chat.request(body, translation.Dialect())
        post = partial(sdk.post, f"/v1/{chat.PATH}", body=sent, options={"headers": headers})
        try:
            response = hosted.interruptibly(partial(post, cast_to=httpx2.Response, stream=True))
            return translation.read(response, chat.ChatReader(), body, listener, bill)
        except translation.ErrorInReply as error:
            raise failures.Transient(failures.message_in(error.args[0], 500)) from error
        except anthropic.AnthropicError as error:
            failure = self._explained(error, sdk)
            if isinstance(failure, failures.Overflow | failures.Transient):
                raise failure from error
            # A proxy may pass on only the Messages API. Any other cause will show again there.
            raise failures.ExtraUnsupported(str(failure), "takes_grammar") from error

    def _fetch(self, path: str, body: dict[str, Any] | None, seconds: float) -> object:
        sdk = self._sdk.with_options(timeout=seconds)
        try:
            if body is None:
                return sdk.get(path, cast_to=object)
            return sdk.post(path, body=body, cast_to=object)
        except anthropic.AnthropicError as error:
            raise self._explained(error, sdk) from error

    def _explained(self, error: anthropic.AnthropicError, sdk: anthropic.Anthropic) -> CtxError:
        cures = self._provider.cures
        if isinstance(error, anthropic.APIStatusError):
            status = error.status_code
            message = failures.message_in(error.body, status)
            message = hosted.without_key(message, getattr(sdk, "api_key", None))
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


class _Words:
    """Picks out what a reply says to the user, as it streams and once it is whole."""

    def __init__(self, listener: Listener, model: str, with_updates: bool) -> None:
        self._listener = listener
        self._with_updates = with_updates  # They are then the only thinking that has any text.
        self._spoken = str if catalog.claude_in(model) else translation.spoken
        self._said = self._gap = ""

    def enough_after(self, event: Any) -> str:
        """Pass on the event's words. Return the text so far if the listener wants no more."""
        if event.type == "text":
            before, self._said = self._said, self._spoken(event.snapshot)
            self._say(self._said[len(before) :])
            return self._said if self._listener.has_enough(self._said) else ""
        if event.type == "thinking" and self._with_updates:
            self._say(event.thinking)
        elif event.type == "content_block_stop":
            block, self._said = event.content_block, ""
            is_update = self._with_updates and block.type == "thinking" and block.thinking
            if is_update or block.type == "text":
                self._listener.text("")
                self._gap = "\n\n" if is_update else ""
        return ""

    def say_all(self, content: Any) -> None:
        self._say(text_of(self.blocks(content)))

    def blocks(self, content: list[Block]) -> list[Block]:
        blocks: list[Block] = []
        for block in content:
            follows_text = blocks and blocks[-1]["type"] == "text" and ECHO not in blocks[-1]
            if block["type"] != "text":
                blocks.append(block)
                if self._with_updates and block.get("thinking", "").strip():
                    blocks.append({"type": "text", "text": block["thinking"], ECHO: True})
            elif (text := block["text"] if follows_text else self._spoken(block["text"])).strip():
                blocks += text_blocks(text)
            elif follows_text:  # Blank text cannot be sent back, but it parts two cited passages.
                blocks[-1]["text"] += text
        return blocks

    def _say(self, words: str) -> None:
        if words:
            self._listener.text(self._gap + words)
            self._gap = ""


def _as_extra(body: dict[str, Any]) -> dict[str, Any]:
    """Wrap the messages in a pydantic model, since the SDK is slow to walk plain data."""
    # Vertex moves the model's name into the URL, so the name must not be added back here.
    rest = {key: value for key, value in body.items() if key != "model"}
    return rest | {"messages": RootModel[Any](body["messages"])}


def _reply(message: dict[str, Any], model: str, words: _Words) -> Reply:
    edits = (message.get("context_management") or {}).get("applied_edits") or []
    details = message.get("stop_details") or {}
    return Reply(
        words.blocks(message["content"]),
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
