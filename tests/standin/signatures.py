"""Thinking blocks, signed so that they are valid only after the prefix that produced them."""

import hashlib
import re
from dataclasses import replace

from .prompt import THINKING
from .rules.parameters import BINDING_BETA
from .script import Violation

# The hash of the prefix, the block's id, the previous block's id, its place in its run, and
# the length of its text.
_SIGNATURE = re.compile(
    r"(?P<prefix>\w+)\.(?P<id>\w+)\.(?P<previous>\w*)\.(?P<place>\d+)of(?P<run>\d+)\.(?P<length>\d+)"
)


class Chain:
    """Checks a prompt's thinking blocks, then signs the ones that follow it."""

    def __init__(self, prompt):
        self.dropped = []  # paths, under prefix_mismatch_behavior "drop_block"
        self._prompt = prompt
        self._hash = hashlib.sha1(usedforsecurity=False)
        self._previous = ""
        head = len(prompt.loaded_tools) + len(prompt.system)
        self._hash.update(b"".join(prompt.fingerprints[:head]))
        _latest_thinking_is_whole(prompt)
        for (path, _, block), mark in zip(prompt.blocks, prompt.fingerprints[head:], strict=True):
            if block["type"] in THINKING:
                self._check(path, _read(path, block))
            else:
                self._hash.update(mark)

    def accepted(self):
        """The prompt without the dropped blocks."""
        if not self.dropped:
            return self._prompt
        messages = [{"role": m["role"], "content": []} for m in self._prompt.messages]
        for path, _, block in self._prompt.blocks:
            if path not in self.dropped:
                messages[int(path.split(".")[1])]["content"].append(block)
        return replace(self._prompt, messages=messages)

    def sign(self, texts):
        """`texts` has each block's text, by its id."""
        prefix, links = self._hash.hexdigest(), [self._previous, *texts]
        return [
            {
                "type": "thinking",
                "thinking": text,
                "signature": f"{prefix}.{id}.{links[n]}.{n + 1}of{len(texts)}.{len(text)}",
            }
            for n, (id, text) in enumerate(texts.items())
        ]

    def _check(self, path, signed):
        # The oldest blocks may be left out, so the first one sent need only open its run.
        linked = signed["previous"] == self._previous if self._previous else signed["place"] == "1"
        bound = linked and signed["prefix"] == self._hash.hexdigest()
        binding = self._prompt.thinking.get("block_binding") or {}
        if bound or not self._prompt.model.binds_thinking:
            self._previous = signed["id"]
        elif binding.get("prefix_mismatch_behavior") == "drop_block":
            self.dropped.append(path)
        else:
            raise _bound_elsewhere(path, self._prompt.betas)


def _read(path, block):
    signed = _SIGNATURE.fullmatch(block.get("signature", ""))
    if not signed or len(block["thinking"]) != int(signed["length"]):
        raise Violation(f"{path}: Invalid `signature` in `thinking` block")
    return signed


def _latest_thinking_is_whole(prompt):
    """All of a run of blocks may go from the latest assistant message, but not a part."""
    turns = [n for n, message in enumerate(prompt.messages) if message["role"] == "assistant"]
    for n in turns[-1:]:
        signed = [
            _read(f"messages.{n}.content.{b}", block)
            for b, block in enumerate(prompt.messages[n]["content"])
            if block["type"] in THINKING
        ]
        if len(signed) != sum(int(s["run"]) for s in signed if s["place"] == "1"):
            raise Violation(
                f"messages.{n}: `thinking` or `redacted_thinking` blocks in the latest assistant "
                "message cannot be modified. These blocks must remain as they were in the "
                "original response."
            )


def _bound_elsewhere(path, betas):
    message = (
        f"{path}: Invalid `signature` in `thinking` block. The block is bound to a different "
        "conversation. Remove the block, or set "
        '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
    )
    if BINDING_BETA not in betas:
        message += (
            f" That setting requires the `{BINDING_BETA}` value in the `anthropic-beta` header."
        )
    return Violation(message)
