"""Prompt caches: each splits a prompt's tokens into read, written and fresh."""

import hashlib
import json
from typing import NamedTuple

from .prompt import THINKING, inside

FIVE_MINUTES, ONE_HOUR = 300, 3600
LOOK_BACK = 20


class Prefix(NamedTuple):
    """The prompt up to and including one block."""

    key: bytes
    tokens: int
    position: int  # a run of calls, or of results, is one position
    ttl: int | None  # set at a breakpoint


class BreakpointCache:
    """Anthropic's: entries are written only at breakpoints, and found only near one."""

    def __init__(self):
        self._entries = {}  # key: (ttl, last used)

    def bill(self, prompt, now):
        return self.split(prompt, prefixes_of(prompt), now)

    def split(self, prompt, prefixes, now):
        marks = [p for p in prefixes if p.ttl and p.tokens >= prompt.model.min_cached_prefix]
        hits = [p for p in prefixes if self._is_live(p, now) and any(_near(p, m) for m in marks)]
        for hit in hits:
            self._entries[hit.key] = (self._entries[hit.key][0], now)
        read = covered = hits[-1].tokens if hits else 0
        written = {FIVE_MINUTES: 0, ONE_HOUR: 0}
        for mark in marks:
            # Whether a breakpoint inside what was read gets a free entry is unknown: assume not.
            if mark.tokens > covered:
                self._entries[mark.key] = (mark.ttl, now)
                written[mark.ttl] += mark.tokens - covered
                covered = mark.tokens
        return {
            "input_tokens": prompt.tokens - covered,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": covered - read,
            "cache_creation": {
                "ephemeral_5m_input_tokens": written[FIVE_MINUTES],
                "ephemeral_1h_input_tokens": written[ONE_HOUR],
            },
        }

    def _is_live(self, prefix, now):
        ttl, used = self._entries.get(prefix.key, (0, now))
        return now - used < ttl


class OneLifeCache(BreakpointCache):
    """Every entry gets this life, whatever was asked for."""

    def __init__(self, ttl=FIVE_MINUTES):
        super().__init__()
        self._ttl = ttl

    def split(self, prompt, prefixes, now):
        prefixes = [p._replace(ttl=self._ttl) if p.ttl else p for p in prefixes]
        return super().split(prompt, prefixes, now)


class ForgetfulCache(BreakpointCache):
    """A gateway that spreads requests over accounts: writes are billed, and never found again."""

    def bill(self, prompt, now):
        self._entries.clear()
        return super().bill(prompt, now)


class SlotCache:
    """llama.cpp's: whatever a prompt shares with the one before is reused, unasked."""

    def __init__(self):
        self._keys = set()

    def bill(self, prompt, now):
        prefixes = prefixes_of(prompt)
        read = max((p.tokens for p in prefixes if p.key in self._keys), default=0)
        self._keys = {p.key for p in prefixes}
        return {"input_tokens": prompt.tokens - read, "cache_read_input_tokens": read}


class NoCache:
    def bill(self, prompt, now):
        return {"input_tokens": prompt.tokens}


def ttl_of(holder):
    """Seconds asked for by the cache_control of a block, tool or request, if it has one."""
    if marker := holder.get("cache_control"):
        return ONE_HOUR if marker.get("ttl") == "1h" else FIVE_MINUTES
    return None


def _near(prefix, mark):
    return prefix.tokens <= mark.tokens and mark.position - prefix.position < LOOK_BACK


def prefixes_of(prompt):
    head = [*prompt.loaded_tools, *prompt.system]
    parts = [*head, *(block for _, _, block in prompt.blocks)]
    running = hashlib.sha1(prompt.body["model"].encode(), usedforsecurity=False)
    prefixes, tokens, position, previous_kind = [], 0, 0, None
    for n, part in enumerate(parts):
        if n == len(head):
            running.update(_settings(prompt))
        running.update(prompt.fingerprints[n])
        kind = part.get("type")
        tokens += prompt.sizes[n]
        position += not (kind == previous_kind and kind in ("tool_use", "tool_result"))
        previous_kind = kind
        ttl = next(filter(None, map(ttl_of, [part, *inside(part)])), None)
        prefixes.append(Prefix(running.digest(), tokens, position, ttl))
    if automatic := ttl_of(prompt.body):
        last = max(n for n, part in enumerate(parts) if part.get("type") not in THINKING)
        prefixes[last] = prefixes[last]._replace(ttl=automatic)
    return prefixes


def _settings(prompt):
    """Changing one of these costs the cached messages, but not the tools or system prompt."""
    choice = prompt.body.get("tool_choice") or {"type": "auto"}
    thinking = {name: value for name, value in prompt.thinking.items() if name != "block_binding"}
    has_images = bool(prompt.of_type("image"))
    return json.dumps([choice, thinking, prompt.effort, has_images], sort_keys=True).encode()
