"""Rung 7: the server turns a request down, or quietly cuts it."""

import pytest

from ctx_kernel.errors import CtxError
from ctx_kernel.workspace import pins
from tests.ladder.work import DONE, results, steps, talk
from tests.standin import Fault, python, say
from tests.standin.script import invalid

BAD_IMAGE = invalid("Could not process image", "media_processing_failed")


@pytest.mark.parametrize("flavour", ["anthropic", "litellm", "llama", "vllm"])
def test_the_real_window_is_learnt_from_the_error_and_the_step_is_retried(open_desk, flavour):
    desk = open_desk(12_000, flavour)
    desk.api.advertised_window = 100_000
    for number in range(12):
        last = desk.ask(f"Question {number}.", python(f"x = {number}"), talk(2000))
    assert [request.status for request in desk.sent("agent")].count(400) == 1
    assert desk.told("turns out to be 12,000 tokens") and desk.told("Compacted")
    assert "Question 0." in last.text and desk.kernel.names["x"] == 11


@pytest.mark.parametrize(
    "overflow",
    [
        Fault.status(413, "request_too_large", "Request exceeds the maximum size"),
        invalid("Too many values", "request_json_values_limit_exceeded"),
        invalid("litellm.ContextWindowExceededError: the upstream model said no"),
        invalid("input length and `max_tokens` exceed context limit: 15000 + 9000 > 16000"),
        say("Half an ans", stop_reason="model_context_window_exceeded"),
    ],
    ids=["413", "values", "gateway", "older model", "while replying"],
)
def test_every_other_shape_of_overflow(desk, overflow):
    for _ in range(5):
        desk.ask("Go on.", talk(3000))
    retried = desk.ask("The last question.", overflow, DONE)
    assert retried.tokens < desk.sent("agent")[-2].tokens / 2
    assert "The last question." in retried.text and "Half an ans" not in retried.text


def test_too_long_to_go_on_and_too_long_to_summarise(desk):
    for number in range(8):
        desk.ask(f"Question {number}.", talk(3000))
    desk.api.window = 8000
    desk.api.defaults["compact"] = invalid("prompt is too long")
    request = desk.ask("The last question.", DONE)
    assert desk.told("Dropped the oldest steps") and "Question 0." in request.text


def test_pins_and_briefs_give_way_to_a_much_smaller_window(open_desk):
    desk = open_desk(budget_tokens=200_000)
    for number in range(6):
        pins.pin(desk.session, desk.cell(f"print(table(100, {number}))").id)
    desk.session.brief("rules", "Amounts are in cents. " * 2000)
    desk.ask("Go.", DONE)
    desk.api.window = 8000
    assert "Amounts are in cents." in desk.ask("Next.", DONE).text
    assert desk.told("Unpinned run-1")


def test_an_overflow_that_nothing_cures_ends_in_one_plain_error(desk):
    desk.api.defaults["agent"] = invalid("prompt is too long")
    with pytest.raises(CtxError, match="Nothing more can be dropped"):
        desk.ask("Hello.")
    assert desk.ask("Again.", DONE).status == 200


@pytest.mark.parametrize("tokens", [1500, 60])
def test_silent_truncation_is_noticed(open_desk, tokens):
    desk = open_desk(4096, "ollama")
    desk.api.advertised_window = 32_768
    while desk.ask("Go on.", talk(tokens)).tokens < 4096:
        assert not desk.told("Warning")
    for _ in range(2):
        desk.ask("Go on.", talk(tokens))
    assert "the server read only 4,096" in desk.told("Warning")[0]


def test_a_rejected_image_is_dropped_for_good_and_the_others_stay(desk):
    desk.ask("Draw.", python("plot()"), DONE)
    desk.ask("Again.", python("plot(300)"), BAD_IMAGE, DONE)
    desk.restart()
    first, second = results(desk.ask("Next.", DONE))
    assert "<image>" in first and "an image was dropped" in second
    assert desk.told("Dropped 1 image that")


def test_a_rejected_image_does_not_come_back_with_its_pin(desk):
    pins.pin(desk.session, desk.cell("plot()").id)
    desk.ask("Look.", BAD_IMAGE, *steps(1), talk(9000))
    desk.compact("--full")
    assert "base64" not in str(desk.ask("Next.", DONE).body)


def test_thinking_that_the_server_no_longer_takes_is_dropped(desk):
    desk.ask("Go.", *steps(1), DONE)
    stale = (
        "Invalid `signature` in `thinking` block. The block is bound to a different conversation"
    )
    assert "signature" not in str(desk.ask("Next.", invalid(stale), DONE).seen)
