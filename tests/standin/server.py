"""The stand-in itself: check a request, edit it, take the next scripted item, bill it."""

import itertools
import json
import threading
from collections import defaultdict, deque
from contextlib import contextmanager

from .flavours import FLAVOURS, Llama, OpenAI
from .openai_apis import Chat, Responses
from .prompt import Prompt
from .request import Request
from .rules.content import no_prefill
from .rules.parameters import BINDING_BETA
from .script import Fault, Rejected, Reply, Violation, invalid, not_found, say
from .signatures import Chain
from .tokens import THINKING_TOKENS
from .transport import Listener

MAX_REQUEST_BYTES = 32 * 2**20


class StandIn:
    key = "stand-in-key"

    def __init__(self, window=1_000_000, flavour="anthropic", keep_bodies=True):
        self.window = window
        self.advertised_window = None  # what the Models API reports, if not the truth
        self.defaults = {}  # source: what to answer when its queue is empty
        self.requests = []
        self.violations = []
        self._flavour = FLAVOURS[flavour]() if isinstance(flavour, str) else flavour
        self.takes_grammars = isinstance(self._flavour, Llama)  # at /v1/chat/completions
        self._keep_bodies = keep_bodies
        self._queues = defaultdict(deque)
        self._cache = self._flavour.cache()
        self._now = 0  # only advance() moves it, so a slow machine gets the same bill
        self._paused = []
        self._crashes = []
        self._serial = itertools.count(1)
        self._lock = threading.Lock()

    def __enter__(self):
        self._listener = Listener(self)
        self._listener.start()
        self.url = f"http://127.0.0.1:{self._listener.server_port}"
        return self

    def __exit__(self, *_):
        self._listener.stop()
        if self._crashes:  # such as a failed assertion in a scripted callable
            raise self._crashes[0]

    def script(self, *items, source="agent"):
        """Queue replies, faults, or functions from a Request to either."""
        with self._lock:
            self._queues[source].extend(items)

    def advance(self, seconds):
        self._now += seconds

    def cost(self):
        return sum(request.cost for request in self.requests)

    # The endpoints. Each raises Rejected to answer with an error.

    def page(self, path, headers):
        self._authenticate(headers)
        pages = self._flavour.pages(self.advertised_window or self.window)
        if path not in pages:
            raise Rejected(not_found(path.replace("/v1/models/", "model: ")))
        return pages[path]

    def look_up(self, path, raw, headers):
        self._authenticate(headers)
        window = self.advertised_window or self.window
        return self._flavour.look_up(path, json.loads(raw), window)

    def count_tokens(self, raw, headers):
        with self._noting_failures():
            self._authenticate(headers)
            prompt, _ = self._check(_decode(raw, "model", "messages"), headers)
            if not (self._flavour.runs_claude and prompt.body.get("context_management")):
                return {"input_tokens": prompt.tokens}
            return {
                "input_tokens": self._flavour.edited(prompt)[0].tokens,
                "context_management": {"original_input_tokens": prompt.tokens},
            }

    def openai_api(self, path):
        """What translates one request to this path and its answer, if the server has that API."""
        if isinstance(self._flavour, OpenAI):
            return (Responses if path == "/v1/responses" else Chat)(f"sealed by {self.url}")
        if not (self.takes_grammars and path == "/v1/chat/completions"):
            raise Rejected(not_found(path))
        return Chat(None)

    def answer(self, raw, headers, other_api=None):
        """The message, the scripted item behind it, whether to stream it, and extra headers."""
        request = Request(headers.get("x-ctx-source", "agent"), None, headers)
        try:
            with self._noting_failures():
                try:
                    if other_api:
                        request.wire = json.loads(raw)
                        self._flavour.screen(request.wire)
                        raw = json.dumps(other_api.as_messages(request.wire))
                    request.body = _decode(raw, "model", "messages", "max_tokens")
                finally:
                    self.requests.append(request)
                self._authenticate(headers)
                message, item = self._complete(request)
            request.status = 200
            extra = self._flavour.reply_headers(request.body["model"])
            return message, item, request.body.get("stream", False), extra
        except Rejected as rejected:
            request.status = rejected.fault.code
            raise
        finally:
            if not self._keep_bodies:
                request.body = request.seen = None

    def _complete(self, request):
        prompt, chain = self._check(request.body, request.headers)
        prompt, edits = self._flavour.edited(prompt) if self._flavour.runs_claude else (prompt, [])
        request.seen, request.tokens = prompt.messages, prompt.tokens
        request.tokens = self._flavour.admit(prompt, min(self.window, prompt.model.window))

        item = self._next_item(request)
        reply = item if isinstance(item, Reply) else say(item.text, thinking=0)
        content = self._content(reply, prompt, chain)
        request.usage = self._usage(prompt, request.tokens, content)
        request.cost = prompt.model.cost(request.usage)
        if reply.stop == "pause_turn":
            self._paused.append(content)

        message = {
            "type": "message",
            "id": self._new_id("msg"),
            "role": "assistant",
            "model": self._flavour.reply_name(request.body["model"]),
            "content": content,
            "stop_reason": reply.stop,
            "stop_sequence": None,
            "stop_details": reply.stop_details,
            "usage": request.usage,
        }
        if self._flavour.runs_claude and request.body.get("context_management"):
            message["context_management"] = {"applied_edits": edits}
        if chain and BINDING_BETA in prompt.betas:
            message["input_transformations"] = [
                {"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"}
                for path in chain.dropped
            ]
        return message, item

    def _authenticate(self, headers):
        if self.key != headers.get("x-api-key", headers.get("authorization", "")[len("Bearer ") :]):
            raise Rejected(self._flavour.bad_key)

    def _check(self, body, headers):
        flavour = self._flavour
        headers = flavour.passed_on(headers)
        prompt = Prompt.parse(body, headers, flavour.model(body["model"]), flavour.defers_tools)
        for rule in flavour.rules:
            rule(prompt)
        if not flavour.runs_claude:
            return prompt, None
        no_prefill(prompt, self._paused)
        chain = Chain(prompt)
        return chain.accepted(), chain

    def _next_item(self, request):
        with self._lock:
            queue = self._queues[request.source]
            item = queue.popleft() if queue else self.defaults.get(request.source)
        if item is None:
            raise Rejected(invalid(f"nothing scripted for {request.source}"))
        if callable(item):  # outside the lock, as it may wait for another request
            item = item(request)
        if isinstance(item, Fault) and item.kind == "status":
            raise Rejected(item)
        return item

    def _content(self, reply, prompt, chain):
        blocks = [
            {"id": self._new_id("toolu"), **block} if block["type"] == "tool_use" else block
            for block in reply.blocks
        ]
        if not chain or prompt.thinking["type"] == "disabled":
            return blocks
        texts = [""] * reply.thinking
        if reply.update:
            texts.append(reply.update if prompt.thinking.get("display") == "updates" else "")
        return chain.sign({self._new_id("think"): text for text in texts}) + blocks

    def _usage(self, prompt, admitted, content):
        with self._lock:
            usage = self._cache.bill(prompt, self._now)
        usage["input_tokens"] -= prompt.tokens - admitted
        usage["output_tokens"] = sum(map(prompt.size, content))
        if self._flavour.runs_claude:
            thoughts = sum(block["type"] == "thinking" for block in content)
            usage["output_tokens_details"] = {"thinking_tokens": thoughts * THINKING_TOKENS}
        return usage

    def _new_id(self, kind):
        # The port keeps ids apart when one session outlives a stand-in and meets another.
        return f"{kind}_{self._listener.server_port:05}{next(self._serial):07}"

    @contextmanager
    def _noting_failures(self):
        try:
            yield
        except Violation as violation:
            self.violations.append(str(violation))
            raise
        except Rejected:
            raise
        except Exception as crash:
            self._crashes.append(crash)
            raise Rejected(invalid(f"the stand-in crashed: {crash!r}")) from crash


def _decode(raw, *required):
    if len(raw) > MAX_REQUEST_BYTES:
        raise Rejected(Fault.status(413, "request_too_large", "Request exceeds the maximum size"))
    try:
        body = json.loads(raw)
    except ValueError as error:
        raise Violation(f"The request body is not valid JSON: {error}") from error
    for name in required:
        if name not in body:
            raise Violation(f"{name}: Field required")
    return body
