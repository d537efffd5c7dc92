"""The same conversations over Messages, Chat Completions and Responses, and from one to another."""

import json
import threading
from contextlib import ExitStack
from itertools import pairwise, permutations

import pytest

from ctx_kernel.context.bill import Bill
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.model.side_jobs import Job, SideModel
from ctx_kernel.plugins.memory.side import ask_for_json
from ctx_kernel.workspace.approval import Approval, Approved
from ctx_kernel.workspace.workspace import TurnRequest
from tests.apis import APIS, move, settings_for, stand_in_for, variables_for
from tests.kernels import PATIENCE, wait_until
from tests.ladder.desk import Desk, erase_run
from tests.standin import Fault, Reply, call, python, say
from tests.standin.script import invalid


@pytest.fixture
def serve():
    """Start a server of an API. Any request that breaks one of its rules fails the test."""
    servers = []

    def serve(name, window=200_000, **options):
        servers.append(api := exits.enter_context(stand_in_for(name, window, **options)))
        return api

    with ExitStack() as exits:
        yield serve
    assert [x for api in servers for x in api.violations] == []


@pytest.fixture
def sit(tmp_path):
    def sit(api, **settings):
        move(desk := exits.enter_context(Desk(api, tmp_path, **settings)), api)
        return desk

    with ExitStack() as exits:
        yield sit


@pytest.fixture(params=APIS)
def desk(request, serve, sit):
    return sit(serve(request.param), memory_learning="off")


def has_reasoning(request):
    sent = json.dumps(request.wire or request.body)
    return any(f'"{x}"' in sent for x in ("signature", "encrypted_content", "reasoning_content"))


def test_parallel_calls_an_error_and_a_plot(desk):
    steps = [python(x).blocks[0] for x in ("print(6 * 7)", "1 / 0", "plot()")]
    last = desk.ask(
        "Work.", Reply([*say("Three at once.").blocks, *steps]), say("That is the product.")
    )

    first, second, _ = last.results
    assert "42" in str(first) and "ZeroDivisionError" in str(second)
    assert "Three at once." in last.text and "'image'" in str(last.seen)
    assert has_reasoning(last)
    bill = Bill.of(desk.session.records)
    assert bill.all_priced and bill.input_tokens == sum(x.tokens for x in desk.api.requests)


def test_a_request_grows_only_at_its_end(desk):
    desk.cell("print(table(20)); plot()")
    desk.ask("Look.", python("plot()"), say("Seen."))
    desk.ask("Again.", python("print('more')"), say("Seen again."))

    for earlier, later in pairwise(desk.sent("agent")):
        assert later.usage["cache_read_input_tokens"] > 0.95 * earlier.tokens
        if later.wire:
            before, after = (x.wire.get("input") or x.wire["messages"] for x in (earlier, later))
            assert after[: len(before)] == before


def test_a_tool_is_loaded_on_demand(desk):
    search = call("tool_search", {"query": "scratchpad"})
    desk.ask("Note it.", search, call("scratchpad", {"fact": "Rain is wet."}), say("Noted."))
    assert desk.session.view.scratchpad == ["Rain is wet."]


def test_a_compaction(desk):
    for turn in range(4):
        desk.ask(f"Part {turn}.", python(f"print(table(300, {turn}))"), say("Done."))
    before = desk.session.size()
    desk.compact("what was printed")
    last = desk.ask("Go on.", say("Fine."))
    assert "The work so far." in last.text and last.tokens < before


@pytest.mark.parametrize("name", APIS)
def test_an_overflow_is_mended(serve, sit, name):
    api = serve(name, window=16_000)
    api.advertised_window = 200_000
    desk = sit(api, memory_learning="off")
    for turn in range(6):
        desk.ask(f"Part {turn}.", say("I have thought it over. " * 600))
    assert 400 in [x.status for x in api.requests] and desk.session.view.turn == 6


def test_an_erasure_takes_the_reasoning_too(desk):
    run = desk.cell("print('Salary of the clerk: 51234')")
    assert "51234" in desk.ask("Look.", python("print('ok')"), say("Seen.")).text
    erase_run(desk.session, run)
    last = desk.ask("And now?", say("Nothing."))
    assert "51234" not in last.text and not has_reasoning(last)


@pytest.mark.parametrize("fault", [Fault.cut, Fault.midstream, Fault.unfinished])
def test_a_broken_stream_is_asked_for_again(desk, fault, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    desk.ask("Hello.", fault("Half an ans"), say("A whole answer."))
    assert "Half" not in desk.ask("Again.", say("Yes.")).text


def test_the_users_edit_of_a_step_follows_its_result(desk, monkeypatch):
    monkeypatch.setattr(Approval, "decide", lambda *_: Approved("print('my own way')"))
    last = desk.ask("Work.", python("print('its way')"), say("Done."))
    result, edit = last.seen[-1]["content"]
    assert "my own way" in str(result) and "print(" not in str(result)
    assert "print('my own way')" in edit["text"]


def test_a_call_that_is_cut_short_is_not_run(desk):
    desk.ask("Work.", python("ran = 'in part'", cut_input=True), say("I stopped."))
    assert "ran" not in desk.kernel.names


def test_the_cap_on_cost(desk):
    desk.settings.max_cost_usd = 0.0001
    with pytest.raises(CtxError, match="after spending"):
        desk.ask("Work.", python("1"), python("2"))


@pytest.mark.parametrize("name", APIS)
def test_in_a_kernel_a_rewind_an_interrupt_and_a_sub_agent(serve, environment, start, name):
    api = serve(name)
    environment |= variables_for(api)
    kernel = start(**settings_for(api))
    kernel.run("total = 1")
    api.script(python("total = 'overwritten'"), say("Changed."))
    kernel.run("%agent Change it.")
    kernel.run("%rewind --yes")
    assert kernel.run("total").text == "1"

    api.script(Fault.stall("Let me thi"))
    cell = kernel.finish(kernel.send("%agent Ponder."), until="Let me thi")
    kernel.interrupt()
    kernel.finish(cell)

    api.script(python("print(6 * 7)"), say("The helper is done."), source="subagent")
    api.script(call("tool_search", {"query": "agent"}), call("agent", {"task": "Multiply."}))
    api.script(say("All done."))
    assert "All done." in kernel.run("%agent Delegate.").text
    assert "The helper is done." in api.requests[-1].text
    assert "overwritten" not in api.requests[-1].text


@pytest.mark.parametrize(("old", "new"), [*permutations(APIS, 2), *zip(APIS, APIS, strict=True)])
def test_a_change_of_provider_keeps_the_history_and_no_reasoning(serve, sit, old, new):
    desk = sit(first := serve(old))
    desk.ask("Work.", python("print(6 * 7)"), say("That is the product."))
    heard = len(first.requests)

    move(desk, serve(new))
    desk.ask("Go on.", python("print('again')"), say("Done."))
    opening, following = desk.sent("agent")
    assert (
        "That is the product." in opening.text
        and not has_reasoning(opening)
        and has_reasoning(following)
    )
    assert len(first.requests) == heard

    move(desk, first)
    assert not has_reasoning(desk.ask("And back.", say("Back.")))


def test_a_new_destination_needs_consent(serve, sit):
    desk = sit(serve("messages"))
    desk.ask("Hello.", say("Hello."))
    desk.settings.approval = "ask"
    move(desk, other := serve("chat"))
    with pytest.raises(CtxError, match="Nothing was sent"):
        desk.ask("Again.")
    assert not other.requests and desk.told(other.url)


@pytest.mark.parametrize("name", APIS)
def test_a_job_that_was_queued_does_not_go_to_the_old_provider(serve, sit, name):
    desk, release = sit(old := serve(name)), threading.Event()
    desk.worker.submit("Waiting", lambda: release.wait(PATIENCE))
    old.script(say("Noted."))
    prompt = "Remember that our fiscal year starts in February."
    desk.agent.begin(desk.user, TurnRequest(prompt, cell="c")).run()

    move(desk, new := serve("chat" if name == "messages" else "messages"))
    release.set()
    desk.settle()
    assert [x.source for x in old.requests] == ["agent"] and desk.worker.news.empty()
    assert [x.source for x in desk.session.records if isinstance(x, r.Sent)] == ["agent"]
    desk.ask("Go on.", say("Fine."))
    assert prompt in next(x for x in new.requests if x.source == "extract").text


def test_a_job_is_not_tried_again_at_the_old_provider(serve, sit):
    desk, new = sit(old := serve("chat")), serve("messages")

    def busy(request):
        move(desk, new)
        return Fault.overloaded()

    old.script(busy, source="extract")
    desk.ask("Remember that our fiscal year starts in February.", say("Noted."))
    assert [x.source for x in old.requests] == ["agent", "extract"]


def test_the_cache_is_not_kept_warm_at_the_old_provider(serve, sit, monkeypatch):
    monkeypatch.setattr("ctx_kernel.agent.keep_warm.POLL_SECONDS", 0.01)
    desk = sit(old := serve("messages"), keep_warm_minutes=30, memory_learning="off")
    desk.ask("Hello.", say("Hello."))
    move(desk, serve("chat"))
    desk.pause(280)
    wait_until(lambda: all("keep warm" not in x.name for x in threading.enumerate()))
    assert [x.source for x in old.requests] == ["agent"]


def test_a_background_agent_stops_at_a_change_of_provider(serve, environment, start):
    old, new, release = serve("messages"), serve("chat"), threading.Event()
    environment |= variables_for(old) | variables_for(new)
    kernel = start()
    old.script(lambda _: release.wait(PATIENCE) and python("print(1)"), source="subagent")
    cell = kernel.run("%agent --background Count.")
    wait_until(lambda: old.requests)
    kernel.run('%config CtxKernel.provider = "openai"')
    release.set()
    wait_until(lambda: kernel.run("pass") and "no longer your provider" in cell.text)
    assert len(old.requests) == 1


@pytest.mark.parametrize("field", ["stream_options", "reasoning_content", "extra_content"])
def test_a_refused_field_is_dropped_with_one_remark(serve, sit, field):
    desk = sit(serve("chat", refuses=field), memory_learning="off")
    desk.ask("Work.", python("1"), python("2"), say("Done."))
    assert [x.status for x in desk.api.requests].count(400) == len(desk.told(field)) == 1
    assert Bill.of(desk.session.records).input_tokens > 1000  # It is estimated, if need be.


@pytest.mark.parametrize(
    ("refusal", "gone"),
    [
        ("invalid beta flag", "context_management"),
        ("invalid beta flag", "updates"),
        (
            "Unexpected value(s) `thinking-display-updates-1` for the `anthropic-beta` header",
            "updates",
        ),
        (
            "Unexpected value(s) `context-management-1` for the `anthropic-beta` header",
            "context_management",
        ),
        ("system.0.cache_control: Extra inputs are not permitted", "cache_control"),
        ("tools.4.custom.defer_loading: Extra inputs are not permitted", "defer_loading"),
        ("adaptive thinking is not supported on this model", "adaptive"),
    ],
)
def test_a_refused_option_is_dropped_with_one_remark(serve, sit, refusal, gone):
    desk = sit(serve("messages"), memory_learning="off")
    desk.ask("Work.", invalid(refusal), python("1"), say("Done."))
    desk.ask("Again.", say("Done."))
    has_it = [f'"{gone}"' in json.dumps(x.body) for x in desk.sent("agent")]
    assert has_it == [True, False, False, False] and len(desk.told(refusal)) == 1


def test_claudes_words_between_calls_are_part_of_the_conversation(serve, sit):
    desk, words = sit(serve("messages"), memory_learning="off"), "The ledger has duplicates."
    last = desk.ask("Work.", python("1", update=words), say("Done."))
    assert json.dumps(last.body).count(words) == 1 and has_reasoning(last)
    last = desk.ask("Find it.", call("search_history", {"query": "duplicates"}), say("Found."))
    assert words in str(last.results)

    desk.session.record(r.ThinkingDropped())
    last = desk.ask("Go on.", say("Fine."))
    assert last.body["messages"][1]["content"][0] == {"type": "text", "text": words}

    desk.session.masks.secrets.add(secret := "hunter2-hunter2")
    desk.ask("Log in.", python("2", update=f"I will use {secret}."), say("Done."))
    assert secret not in str(desk.session.records)


def test_a_side_jobs_answer_is_its_last_json(serve, sit):
    desk = sit(serve("chat"), memory_learning="off")
    desk.ask("Hello.", say("Hello."))
    desk.api.script(say('[Draft] ["a.md"], or [["x"], oops. Final: ["b.md"] [1]'), source="recall")
    connection, profile = desk.agent.connect(desk.user, TurnRequest())
    side, names = SideModel(desk.session, connection, profile), {"items": {"type": "string"}}
    assert ask_for_json(side, Job("recall", "", "", 100), "Which?", names) == ["b.md"]


def test_each_call_gets_an_id_of_its_own(serve, sit):
    desk = sit(serve("chat"), memory_learning="off")
    ids = ["", "call_0", "call_0", "functions.python:0"]
    steps = [Reply([python(f"print({n})").blocks[0] | {"id": x}]) for n, x in enumerate(ids)]
    desk.ask("Work.", *steps, say("Done."))
    move(desk, serve("messages"))
    desk.ask("Go on.", say("Fine."))
    assert len({result.call for result in desk.session.view.results()}) == len(ids)


def test_a_model_without_vision_refuses_one_image(serve, sit):
    desk = sit(serve("chat", refuses="image_url"), memory_learning="off")
    desk.ask("Draw.", python("plot()"), python("plot(300)"), say("Done."))
    assert [x.status for x in desk.api.requests].count(400) == len(desk.told("image_url")) == 1


def test_an_openai_key_is_offered_and_a_refused_one_asked_for(serve, environment, start):
    api = serve("chat")
    environment |= variables_for(api) | {"OPENAI_API_KEY": "a-revoked-key"}
    del environment["ANTHROPIC_API_KEY"]
    api.script(say("Hello from there."))
    shown = start().run("%agent Hello.", answers=["y", api.key])
    assert "Hello from there." in shown.text and api.key not in shown.text


def test_doctor(serve, environment, cli):
    api = serve("responses")
    environment |= variables_for(api)
    del environment["ANTHROPIC_API_KEY"]
    assert "CTX_KERNEL_PROVIDER=openai" in cli("doctor", fails=True)
    environment["CTX_KERNEL_PROVIDER"] = "openai"
    assert f"gpt-6.2-sol at {api.url}/v1, with a window of 1,050,000" in cli("doctor")
