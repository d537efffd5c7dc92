"""OpenAI, or any server that speaks one of its two APIs, reached through its SDK."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx2
import openai

from ctx_kernel.context.request import Body
from ctx_kernel.digest import digest
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Source
from ctx_kernel.model import catalog, chat, failures, hosted, responses, translation
from ctx_kernel.model.protocol import Listener, Reply, Stop, Usage
from ctx_kernel.settings import CtxKernel

_MODEL, _SIDE_MODEL = "gpt-6.2-sol", "gpt-6-luna"  # These cost as Claude's defaults do.
_OPENAI = re.compile(r"(.+\.)?api\.openai\.com")
_AZURE = re.compile(r".+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)")
_ENDPOINT = re.compile(r"/(chat/completions|responses)/?$")  # People paste it with the address.
_CURES = failures.Cures(
    credentials="Check OPENAI_API_KEY and OPENAI_BASE_URL.",
    address="Check your network and OPENAI_BASE_URL.",
    model='Check OPENAI_BASE_URL, which usually ends in /v1, and %config CtxKernel.model = "…".',
)


class OpenAIServer(hosted.HostedServer):
    takes_key = True

    def __init__(self, api: str = "auto", api_key: str = "") -> None:
        super().__init__()
        key = api_key or os.environ.get("OPENAI_API_KEY", "").strip()
        url = os.environ.get("OPENAI_BASE_URL", "").strip() or "https://api.openai.com/v1"
        try:
            # The SDK adds a path to the whole address, so a query has to be given apart.
            base, query = url.partition("?")[0], dict(httpx2.URL(url).params)
            self._sdk = openai.OpenAI(
                api_key=key or hosted.NO_KEY,
                base_url=_ENDPOINT.sub("", base),
                default_query=query,
                max_retries=0,
            )
        except (openai.OpenAIError, httpx2.InvalidURL, ValueError) as error:
            raise CtxError(f"The client cannot start: {error}\n{_CURES.credentials}") from None
        host = self._sdk.base_url.host
        self.url = self.destination = hosted.shown(self._sdk.base_url)
        self.has_credentials, self.requires_key = bool(key), bool(_OPENAI.fullmatch(host))
        self._may_switch = api == "auto"
        self._is_original = bool(self.requires_key or _AZURE.fullmatch(host))
        self.api = api if api != "auto" else "responses" if self._is_original else "chat"
        self._dialects: dict[tuple[str, str], translation.Dialect] = {}

    def describe(self, model: str) -> dict[str, Any]:
        is_default = model == CtxKernel.model.default_value
        model = _MODEL if is_default and self.requires_key else model
        found = {"model": model} | super().describe(model)
        # A router has its own names for Claude, such as anthropic/claude-sonnet-5.6.
        others = found.get("alternatives", [])
        names = [name for name in others if catalog.claude_in(name) == model]
        if names := names or [name for name in others if is_default and name == _MODEL]:
            found = super().describe(min(names, key=len))
        is_claude = bool(catalog.claude_in(found.get("base_model", found["model"])))
        # Few servers say what a model can do. One that takes no images says so at the first.
        may_think = not (is_claude or found.get("prices") == catalog.FREE)
        assumed: dict[str, Any] = {"vision": True, "thinks": may_think}
        if self.requires_key:
            assumed |= {"side_model": _SIDE_MODEL, "max_output": 16_384}
        lacking = ["clears", "defers_tools", "progress_updates", "hour_cache"]
        lacking += ["caches", "takes_grammar"] if self.api == "responses" else []
        return assumed | found | dict.fromkeys(lacking, False) | {"caches_unasked": not is_claude}

    def _stream(
        self, body: Body, source: Source, listener: Listener, bill: Callable[[Usage], None]
    ) -> Reply:
        api, dialect = chat if self.api == "chat" else responses, self._dialect(body["model"])
        sent = api.request(body, dialect)
        reader = (chat.ChatReader if api is chat else responses.ResponsesReader)(dialect.maker)
        options: Any = {"headers": self._headers(source)}
        post = partial(self._sdk.post, api.PATH, body=sent, options=options, stream=True)
        try:
            response = hosted.interruptibly(partial(post, cast_to=httpx2.Response))
            return translation.read(response, reader, body, listener, bill)
        except (openai.OpenAIError, translation.ErrorInReply) as error:
            failure, fault = self._explained(error), _fault_in(error)
            if fault.get("code") == "tool_use_failed":  # Groq checks each call against its schema.
                return Reply([], Stop.INVALID_CALL)
            if isinstance(failure, failures.Refused) and self._adapt(body, sent, fault, failure):
                return self._stream(body, source, listener, bill)
            if isinstance(failure, failures.Refused) and "grammar" in sent:
                raise failures.ExtraUnsupported(str(failure), "takes_grammar") from error
            raise failure from error

    def _dialect(self, model: str) -> translation.Dialect:
        names = f"{self.url} {model}".lower()
        needs = {need for need, (sign, _) in chat.NEEDS.items() if re.search(sign, names)}
        first = translation.Dialect(digest(f"{self.api} {names}"), needs=needs)
        if self._is_original:
            first.refused.add("max_tokens")
        return self._dialects.setdefault((self.api, model), first)

    def _adapt(self, body: Body, sent: Body, fault: Body, failure: CtxError) -> bool:
        """Learn from a refusal. Return whether the request would now be sent otherwise."""
        said, dialect = f"{fault.get('param')} {failure}", self._dialect(body["model"])
        if self.api == "chat":
            # Function tools with reasoning_effort are not supported … Please use /v1/responses
            if self._may_switch and "/v1/responses" in said:
                self.api = "responses"
                return True
            needs = {need for need, (_, error) in chat.NEEDS.items() if re.search(error, said)}
            if needs - dialect.needs:
                dialect.needs |= needs
                return True
        api = chat if self.api == "chat" else responses
        # Some names are plain words too, which count only where they are quoted or in a path.
        named = (
            x for x in api.OPTIONAL if re.search(rf"""(^|['"`.]|: ){x}\b|\b(?=\w+_){x}\b""", said)
        )
        for name in (name for name in named if name not in dialect.refused):
            dialect.refused.add(name)
            if api.request(body, dialect) != sent:
                if name != "max_tokens":  # That one only changes its name.
                    self.remarks.append(f"The server refuses `{name}`, so requests go without it.")
                return True
            dialect.refused.remove(name)
        return False

    def _fetch(self, path: str, body: Body | None, seconds: float) -> object:
        """The API is under the base URL, whatever it ends in. A server's own pages are above."""
        is_api = path.startswith("/v1/")
        url = path.removeprefix("/v1") if is_api else self.url.removesuffix("/v1") + path
        sdk = self._sdk.with_options(timeout=seconds)
        try:
            if body is None:
                return sdk.get(url, cast_to=object)
            return sdk.post(url, body=body, cast_to=object)
        except openai.OpenAIError as error:
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> CtxError:
        if isinstance(error, openai.APIConnectionError):
            return failures.Transient(f"The connection to {self.url} failed.\n{_CURES.address}")
        if isinstance(error, openai.APIStatusError):
            status, said = error.status_code, error.body
        elif isinstance(error, translation.ErrorInReply):
            status, said = 200, error.args[0]
        else:
            return CtxError(f"The OpenAI SDK failed: {error}\n{_CURES.credentials}")
        fault = _fault_in(error)
        code = fault.get("status_code") or fault.get("code")
        status = code if status == 200 and isinstance(code, int) and code >= 400 else status
        message = failures.message_in(said, status)
        if upstream := (fault.get("metadata") or {}).get("raw"):  # OpenRouter's own says little.
            message += f": {failures.message_in(upstream, status)}"
        message = hosted.without_key(message, self._sdk.api_key)
        return failures.from_status(status, fault.get("type"), message, fault.get("code"), _CURES)


def _fault_in(error: Exception) -> Body:
    said = error.body if isinstance(error, openai.APIError) else error.args[0]
    return said if isinstance(said, dict) else {}
