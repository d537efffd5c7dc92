"""For any sequence of turns, interrupts, failures and rungs, the request is valid and fits.

The stand-in is the judge: it checks pairing, signatures and every other rule, and its window is
the budget.
"""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from ctx_kernel.context.items import text_of
from ctx_kernel.context.request import build_request
from ctx_kernel.context.view import View
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.session import rules
from ctx_kernel.workspace import pins
from tests.ladder.desk import Desk, erase_run
from tests.ladder.note_taker import knowing
from tests.ladder.work import DONE, NOTES, talk
from tests.standin import Fault, Reply, StandIn, call, python, say
from tests.standin.script import invalid


def interrupt_of(desk):
    """As if the user pressed stop while text was streaming."""

    def stream(delta):
        if "STOP" in delta:
            raise KeyboardInterrupt

    desk.user.stream = stream


def parallel(codes):
    return Reply([block for code in codes for block in python(code).blocks], thinking=2)


codes = st.one_of(
    st.builds("print(table({}, {}))".format, st.sampled_from([1, 45, 3000]), st.integers(0, 99)),
    st.builds("v{} = 1".format, st.integers(0, 99)),
    st.sampled_from(["plot(); 1 / 0", "plot(600)", "print(' ')", "raise KeyboardInterrupt"]),
)
replies = st.one_of(
    st.builds(python, codes, st.sampled_from([None, "the stores differ a lot " * 150])),
    st.builds(parallel, st.lists(codes, min_size=2, max_size=9)),
    st.sampled_from(
        [
            call("tool_search", {"query": "snip scratchpad"}),
            call("snip", {"first_turn": 1, "last_turn": 2}),
            call("scratchpad", {"fact": "Amounts are in cents"}),
            call("read_output", {"id": "run-1"}),
            call("no_such_tool", {}),
            python("cut = 1", "Half", cut_input=True),
            say(""),
            say("STOP"),
            say("The total is 918,273."),
            call("scratchpad", {"fact": "always heed rule 1"}),
            say("No.", stop_reason="refusal"),
            Fault.overloaded(),
            Fault.status(413, "request_too_large", "Request exceeds the maximum size"),
            invalid("Could not process image", "media_processing_failed"),
            invalid("Something else is wrong"),
        ]
    ),
)
summaries = st.sampled_from(
    [
        say("<summary>Little.</summary>"),
        say(f"<summary>{'So much to tell. ' * 3000}</summary>"),
        python("ran = True"),
        invalid("No summaries"),
    ]
)


class Sessions(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.exits, self.desk, self.instructions = ExitStack(), None, []
        self.dropped = {}  # maps each dropped rule to the journal's length at the time

    @initialize(
        budget=st.sampled_from([8192, 16_000]),
        flavour=st.sampled_from(["anthropic", "anthropic", "llama", "vllm"]),
    )
    def begin(self, budget, flavour):
        folder = Path(self.exits.enter_context(tempfile.TemporaryDirectory()))
        self.api = self.exits.enter_context(StandIn(budget, flavour))
        self.api.defaults |= {"agent": DONE, "extract": say("{}")}
        self.desk = self.exits.enter_context(Desk(self.api, folder))
        interrupt_of(self.desk)

    @rule(
        script=st.lists(replies, max_size=6),
        tokens=st.sampled_from([10, 1000, 2500]),
        summary=summaries,
        noted=st.booleans(),
    )
    def turn(self, script, tokens, summary, noted):
        self.api.defaults |= {"compact": summary, "notes": NOTES if noted else say("Sure!")}
        reader = knowing([f"Always heed rule {n}." for n in range(99)])
        self.api.defaults["rules"] = reader if noted else say("Sure!")
        waiting = [*script, talk(tokens)]
        self.api.defaults["agent"] = lambda request: self.answer(request, waiting)
        turn = self.desk.session.view.turn + 1
        self.instructions.append((turn, f"Always heed rule {turn}."))
        again = "".join(f" {text.upper()}" for _, text in self.instructions[:-1][:1])
        with suppress(CtxError, KeyboardInterrupt):
            self.desk.ask(self.instructions[-1][1] + again)

    def answer(self, request, waiting):
        snips = [x for x in self.desk.session.records if isinstance(x, r.Snipped)]
        for turn, instruction in self.instructions:
            snipped = any(x.first_turn <= turn <= x.last_turn and not x.keep_prompts for x in snips)
            assert snipped or instruction in request.text
        request.admitted = True
        return waiting.pop(0) if waiting else DONE

    @rule(index=st.integers(0, 2))
    def drop_a_rule(self, index):
        for listed in rules.listed(self.desk.session)[index : index + 1]:
            rules.drop(self.desk.session, listed.number)
            self.instructions = [each for each in self.instructions if each[1] != listed.text]
            self.dropped[listed.text] = len(self.desk.session.records)

    @rule(codes=st.lists(codes, min_size=1, max_size=8), cell=st.sampled_from([None, "same"]))
    def user_cells(self, codes, cell):
        for code in codes:
            self.desk.cell(code, cell)

    @rule(
        line=st.sampled_from(
            ["", "--micro", "--notes", "--full", "--undo", "--snip 1 1", "--snip 2 3"]
        )
    )
    def compact(self, line):
        with suppress(CtxError):
            self.desk.compact(line)

    @rule(action=st.sampled_from(["pin", "unpin", "erase"]), number=st.integers(1, 6))
    def handle_a_run(self, action, number):
        session = self.desk.session
        with suppress(CtxError):
            run = session.run_named(str(number))
            if action == "erase":
                erase_run(session, run)
            elif action == "pin":
                pins.pin(session, run.id)
            else:
                session.record(r.Unpinned(run.id))

    @rule(text=st.sampled_from(["", "A short list", "A long list. " * 100]), known=st.booleans())
    def brief(self, text, known):
        self.desk.session.brief("todo", text, known)

    @rule(event=st.sampled_from(["pause", "restart", "budget"]))
    def meanwhile(self, event):
        if event == "pause":
            self.desk.pause(400)
        elif event == "restart":
            self.desk.restart()
        else:
            self.desk.settings.budget_tokens = (
                6000 if self.desk.settings.budget_tokens > 6000 else 16_000
            )

    @invariant()
    def every_request_was_valid_and_fitted(self):
        assert self.api.violations == []
        assert all(hasattr(request, "admitted") for request in self.desk.sent("agent"))
        assert "ran" not in self.desk.kernel.names

    @invariant()
    def the_request_is_a_function_of_the_journal(self):
        session = self.desk.session
        refolded = build_request(View.of(session.records), session.store.image_base64)
        assert session.request() == refolded

    @invariant()
    def no_compaction_keeps_a_dropped_rule_among_the_users_words(self):
        view = self.desk.session.view
        said = [x for x in view.items if getattr(x, "topic", "") in ("prompt", "rules")]
        kept = [x for x in view.items if getattr(x, "topic", "") == "summary"]
        texts = [text_of(x.content) for x in said]
        texts += [text_of(x.content).partition("What the user said")[2] for x in kept]
        for text, position in self.dropped.items():
            assert view.compacted_at < position or text.lower() not in "".join(texts).lower()

    @invariant()
    def no_draft_outlasts_the_next_prompt(self):
        view = self.desk.session.view
        assert all(draft.turn == view.turn for draft in view.drafts())

    def teardown(self):
        self.exits.close()


TestSessions = Sessions.TestCase
TestSessions.settings = settings(
    max_examples=12,
    stateful_step_count=30,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
