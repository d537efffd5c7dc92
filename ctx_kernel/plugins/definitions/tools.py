"""The model's way to propose a definition, and a replay's way to put a recorded one in force."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ctx_kernel.context import rule_reading
from ctx_kernel.context.definitions import meaning, source
from ctx_kernel.context.items import text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.plugins.definitions.keeper import Keeper
from ctx_kernel.python.formulas import names_in
from ctx_kernel.recordings import definitions as recorded_uses
from ctx_kernel.user import Option, Question, User, agrees, choose
from ctx_kernel.workspace.tools.calls import recorded
from ctx_kernel.workspace.tools.registry import TEXT, Declined, Outcome, Preview, Tool, ToolContext
from ctx_kernel.workspace.turn import Plugin, Turn

NAME = "define"
_DESCRIPTION = (
    "Settle as code a term, a metric or an exclusion that the user has defined or changed. The "
    "user sees its effect, and may correct it. `words` quotes them. `table` is the table's "
    "variable, or for SQL its name. Python `code` is one expression whose bare names are columns "
    "or other definitions, as in `age >= 60 and active` or `price.sum() / len(df)`, or else a "
    "whole `def NAME(table)`. SQL `code` is one expression, with other definitions as {name}. "
    "With `excludes`, the expression picks the rows to leave out, a def returns those that stay, "
    "and a name such as without_tests reads best. To change one, use its name again. `change` "
    "withdraws one, or goes back to its earlier version. Never define what the user has not. Later "
    "steps, in this reply too, call it as NAME(table), which gives the expression's value or an "
    "exclusion's remaining rows, or use the string NAME in SQL."
)
_REJECTED = "The user rejected this, and nothing changed. Ask what they mean."
_OPTIONS = [Option("yes", "Accept"), Option("edit", "Correct", ("e",)), Option("no", "Reject")]
_SHOWN_AS = "python3"  # Shown as "python", it could be edited into an ordinary step.


class Defining(Plugin):
    serves_small_models = joins_outside_agents = True

    def __init__(self, keeper: Keeper) -> None:
        self.keeper, self._asks, self._only_plans = keeper, False, False
        self.replay_tool = Tool(
            recorded_uses.TOOL,
            "Put a recorded definition in force.",
            self._replay,
            recorded_uses.REQUIRED,
            recorded_uses.OPTIONAL,
            effect="changes kernel",
            preview=self._preview_replay,
            replay="compare",
        )

    def tools(self, user: User) -> list[Tool]:
        return [TOOL.bound(self)]

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        self._follow_approval(turn)
        self.keeper.lent.clear()
        self.keeper.follow()

    def before_step(self, turn: Turn) -> None:
        self._follow_approval(turn)
        self.keeper.follow()  # A step may have deleted one.
        turn.context.session.brief("definitions", " ".join(self.keeper.troubles()))

    def _follow_approval(self, turn: Turn) -> None:
        self._asks = turn.context.user.can_answer and turn.approval.mode == "ask"
        self._only_plans = turn.approval.mode == "plan"

    def _preview(self, context: ToolContext, **given: Any) -> Preview:
        if given.get("change") == "withdraw":
            self.keeper.check_unneeded(given["name"])
            shown = Preview(f"withdraw {given['name']}")
            return shown if self._only_plans else replace(shown, effect="changes session")
        return Preview(source(self._proposal(**given)), _SHOWN_AS)

    def _proposal(self, name: str, words: str, change: str = "", **given: Any) -> r.Defined:
        keeper, view = self.keeper, self.keeper.session.view
        if change == "back":
            return keeper.checked(replace(keeper.earlier(name), cell="", shared=False))
        if not (said := rule_reading.said(words, [*view.snipped_prompts, *view.prompts][::-1])):
            raise CtxError("`words` must be copied from a prompt: only the user defines things.")
        old = keeper.in_force.get(name)
        kept = {key: getattr(old, key) for key in ("table", "language", "excludes") if old}
        draft = r.Defined(0, 0, text=said[1], said_in=said[0], name=name, **kept | given)
        if not (draft.table if draft.language == "sql" else draft.table in keeper.kernel.values()):
            raise CtxError("`table` must name the table that it is about. Load that first.")
        return keeper.checked(draft)

    def _define(self, context: ToolContext, **given: Any) -> Outcome:
        if given.get("change") == "withdraw":
            return self._withdraw(context, given["name"])
        draft, old = self._proposal(**given), self.keeper.in_force.get(given["name"])
        outcome = self._try(context, draft, *self.keeper.comparison(draft))
        is_settled = bool(old and old.version == draft.version and old.reviewed)
        while self._asks and not (is_settled or outcome.is_error or outcome.interrupted):
            choice = choose(context.user, _question(draft))
            if is_settled := choice.option == "yes":
                break
            if choice.option == "no":
                context.user.strike_step("Rejected")
                return Declined(text_blocks(_REJECTED))
            code = choice.text or context.user.ask("The right code: ")
            if corrected := self._corrected(context, replace(draft, code=code), choice.option):
                draft, outcome = corrected
            elif choice.option == "correction":
                context.user.strike_step(f"Not defined. You said: {code}")
                return Declined(text_blocks("Not defined. The user says why."), correction=code)
        if not (outcome.is_error or outcome.interrupted):
            self.keeper.adopt(replace(draft, reviewed=is_settled, run=outcome.runs[0]), False)
        return outcome

    def _corrected(
        self, context: ToolContext, draft: r.Defined, how: str
    ) -> tuple[r.Defined, Outcome] | None:
        """Try the user's code. What they typed may be words for the model instead."""
        try:
            # Words cannot be told from SQL, and a number alone is not meant as code.
            if how == "correction" and (draft.language == "sql" or not names_in(draft.code)):
                return None
            draft = self.keeper.checked(draft)
        except CtxError as error:
            if how == "edit":
                context.user.note(str(error))
            return None
        title = f"{context.session.next_run}, as you corrected it"
        context.user.show_step(title, source(draft), _SHOWN_AS, context.session.next_run)
        outcome = self._try(context, draft, *self.keeper.comparison(draft))
        return None if outcome.is_error else (draft, outcome)

    def _withdraw(self, context: ToolContext, name: str) -> Outcome:
        if self._asks and not agrees(context.user, f"Withdraw {name}?"):
            return Declined(text_blocks(_REJECTED))
        self.keeper.withdraw(name, by_hand=False)
        return Outcome(text_blocks(f"{name} is withdrawn."))

    def _try(
        self, context: ToolContext, new: r.Defined, old: r.Defined | None, after: list[str]
    ) -> Outcome:
        """Count the effect as a step, so that whatever the code does is watched like any other."""
        call = "\ntry:\n    print(_effect())\nfinally:\n    del _effect"
        execution = context.kernel.run(self.keeper.effect_code(new, old, after) + call)
        return recorded(context, "tool", f"{NAME} {new.name}", execution)

    def _preview_replay(
        self, context: ToolContext, how: str, definition: r.Block, history: list[str], **_: r.Block
    ) -> Preview:
        wanted = r.Defined(0, 0, **definition)
        if how == "made" or (how != "passed over" and self.keeper.is_behind(wanted.name, history)):
            shown = f"withdraw {wanted.name}" if how == "withdrawn" else source(wanted)
            return Preview(shown, _SHOWN_AS)
        return Preview(wanted.name, effect="changes session")

    def _replay(
        self,
        context: ToolContext,
        how: str,
        definition: r.Block,
        history: list[str],
        was: r.Block | None = None,
        after: Sequence[str] = (),
    ) -> Outcome:
        keeper, wanted = self.keeper, r.Defined(0, 0, **definition)
        outcome = Outcome(text_blocks(wanted.name))
        if how == "made" and (later := keeper.successor(wanted, history)):
            outcome = self._try(context, later, wanted, [*after])
        elif how == "made":
            outcome = self._try(context, wanted, r.Defined(0, 0, **was) if was else None, [*after])
        is_void = how == "passed over" or outcome.is_error or outcome.interrupted
        if self.keeper.is_behind(wanted.name, history) and not is_void:
            # A rewind takes back what its own turn made, and not what that turn only used.
            by_hand = bool(context.session.view.outcome) or how not in ("made", "withdrawn")
            if how != "withdrawn":
                keeper.adopt(replace(wanted, replayed=True), by_hand)
            elif wanted.name in keeper.in_force:
                keeper.withdraw(wanted.name, by_hand)
        elif wanted.name not in keeper.in_force and not is_void:
            keeper.lent.pop(wanted.name, None)
            keeper.lent |= {} if how == "withdrawn" else {wanted.name: wanted}
            keeper.follow()
        return outcome


def _question(draft: r.Defined) -> Question:
    text = "Settle that {} {}?" if draft.excludes else "Define {} as {}?"
    is_sql = draft.language == "sql"
    typed = "[e]dit the code, or say what to change" if is_sql else "or type the right code"
    asked = text.format(draft.name, meaning(draft))
    return Question(asked, _OPTIONS, f"[y]es, [n]o, {typed}: ", True, draft.code, "python")


TOOL = Tool(
    NAME,
    _DESCRIPTION,
    Defining._define,
    required={"name": TEXT, "words": TEXT},
    optional={
        "code": TEXT,
        "table": TEXT,
        "language": {"enum": ["python", "sql"]},
        "excludes": {"type": "boolean"},
        "change": {"enum": ["withdraw", "back"]},
    },
    effect="changes kernel",
    preview=Defining._preview,
    replay="compare",
)
