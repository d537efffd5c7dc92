"""The requests that the stand-in rejects, as the API does."""

import anthropic
import pytest

from tests.standin import say
from tests.standin.checks.bodies import (
    BINDING,
    DEFERRED,
    DROP,
    HAIKU,
    HOURLY,
    LATER,
    MARK,
    MARKED,
    OFF,
    PYTHON,
    REFERENCE,
    answered,
    assistant,
    chat,
    clearing,
    image,
    result,
    steps,
    text,
    user,
)


def taking(properties, **more):
    schema = {"type": "object", "properties": properties, **more}
    return {"tools": [PYTHON | {"input_schema": schema}]}


SYSTEM = {"role": "system", "content": "Be brief."}
FORCED = {"tools": [PYTHON], "tool_choice": {"type": "any"}}
# A part of the error, a request that earns it, and the nearest request that does not.
RULES = [
    ("without `tool_result` blocks", answered(text()), answered(result())),
    ("immediately after: a", answered(text(), result()), answered(result(), text())),
    ("unexpected `tool_use_id`", answered(result(), result("b")), answered(result())),
    ("ids must be unique", chat(*steps(1), *steps(1)), chat(*steps(2))),
    (
        "must be type `text`",
        answered(result(content=[image()], is_error=True)),
        answered(result(content=[image()])),
    ),
    ("cannot be empty", answered(result(content="", is_error=True)), answered(result(content=""))),
    ("cannot both", answered(result(is_error=True, status="failed")), answered(result())),
    ("run: Extra inputs", chat(user(text(run=1))), chat(user(text(citations=None)))),
    ("must be non-empty", chat(user(text(""))), chat(user(text(".")))),
    ("messages: .* non-whitespace", answered(result(content=[text(" ")])), answered(result())),
    ("system: .* non-whitespace", {"system": "\n"}, {"system": "."}),
    ("non-empty content", chat(user(), {"role": "user", "content": []}), chat(user(), user())),
    ("at least one message", chat(), chat(user())),
    ("first message", chat(assistant(), user()), chat(user(), assistant(), user())),
    ("prefill", chat(user(), assistant()), chat(user(), assistant(), model="claude-haiku-4-5")),
    ("system message must", chat(user(), SYSTEM, user()), chat(user(), SYSTEM)),
    ("tool_choice", FORCED, FORCED | {"model": HAIKU}),
    ("temperature", {"extra_body": {"temperature": 1}}, {}),
    ("colour: Extra inputs", {"extra_body": {"colour": 1}}, {}),
    ("max_tokens: 128001", {"max_tokens": 128_001}, {"max_tokens": 128_000}),
    ("thinking.type.disabled", OFF, OFF | {"model": HAIKU}),
    (
        "at effort",
        OFF | {"model": HAIKU, "output_config": {"effort": "max"}},
        OFF | {"model": HAIKU, "output_config": {"effort": "high"}},
    ),
    (
        "adaptive thinking is not",
        {"thinking": {"type": "adaptive"}, "model": "claude-haiku-4-5"},
        {"thinking": {"type": "adaptive"}},
    ),
    ("block_binding: Extra", {"thinking": DROP}, {"thinking": DROP, "betas": [BINDING]}),
    ("Found 5", chat(user(*[MARKED] * 4, text()), cache_control=MARK), chat(user(*[MARKED] * 4))),
    ("must not come after", chat(user(MARKED, HOURLY)), chat(user(HOURLY, MARKED))),
    (
        "thinking.cache_control: Extra",
        chat(user({"type": "thinking", "thinking": "", "signature": "", "cache_control": MARK})),
        chat(user(MARKED)),
    ),
    ("media_type", chat(user(image(media_type="image/svg+xml"))), chat(user(image()))),
    ("Could not process", chat(user(image(media_type="image/gif"))), chat(user(image()))),
    ("exceeds 10 MB", chat(user(image(data="A" * 11_000_000))), chat(user(image()))),
    ("8000 pixels", chat(user(image(8001))), chat(user(image(8000)))),
    ("many-image", chat(user(*[image(2001)] * 21)), chat(user(*[image(2001)] * 20))),
    ("too many images", chat(user(*[image()] * 601)), chat(user(*[image()] * 600))),
    ("names must be unique", {"tools": [PYTHON, PYTHON]}, DEFERRED),
    ("Property keys", taking({"größe": {}}), taking({"a.b-c_1": {"default": {"größe": 1}}})),
    ("Property keys", taking({"a" * 65: {}}), taking({"a" * 64: {}})),
    ("Property keys", taking({"a": {"items": {"properties": {"$b": {}}}}}), taking({"a": {}})),
    ("at the top level", taking({}, oneOf=[{}]), taking({"a": {"oneOf": [{}]}})),
    ("cannot be deferred", {"tools": [LATER]}, DEFERRED),
    (
        "'later' not found",
        answered(result(content=[REFERENCE]), tools=[PYTHON]),
        answered(result(content=[REFERENCE]), **DEFERRED),
    ),
    (
        "cannot be mixed",
        answered(result(content=[REFERENCE, text()]), **DEFERRED),
        answered(result(content=[REFERENCE]), text(), **DEFERRED),
    ),
    ("context_management: Extra", clearing() | {"betas": []}, clearing()),
    ("does not implement", clearing(type="compact_20260112"), clearing()),
]


@pytest.mark.parametrize(("error", "bad", "good"), RULES, ids=[rule[0] for rule in RULES])
def test_rule(api, send, error, bad, good):
    api.script(say("kept for the good request"))
    with pytest.raises(anthropic.BadRequestError, match=error):
        send(**bad)
    assert send(**good).content[-1].text == "kept for the good request"
    assert len(api.violations) == 1


def test_a_paused_turn_may_be_resent(api, send):
    api.script(say("Searching", stop_reason="pause_turn"))
    assert send([user(), send().to_param()]).stop_reason == "end_turn"


def test_the_window_is_checked_after_clearing(api, send):
    api.window = 4000
    with pytest.raises(anthropic.BadRequestError, match=r"too long: \d+ tokens > 4000 maximum"):
        send(steps(5))
    send(steps(5), **clearing())
    assert api.requests[-1].tokens < 4000 < api.requests[0].tokens
    assert not api.violations
