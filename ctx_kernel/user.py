"""The user, as the rest of the product reaches them: what is shown, and how they are asked."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ctx_kernel.journal.bundles import Output
from ctx_kernel.markup import Bundle, visible

Redraw = Callable[[Bundle, dict[str, Any]], None]  # takes a display's new content and metadata
_YES = r"(?:y|yes|yep|yeah|ok|okay|sure|go ahead|do it|run it)"
_WORDS = {
    "yes": re.compile(rf"(?:please )?{_YES}(?: (?:{_YES}|please|thanks))*"),
    "no": re.compile(r"(?:n|no|nope)(?: (?:thanks|thank you))?"),
}
_ESCAPE = "\x1b"
_TRIES = 3  # Some front ends answer with nothing when their box is dismissed.


@dataclass(frozen=True)
class Option:
    id: str
    label: str  # the text on its button
    typed: tuple[str, ...] = ()  # the replies that choose it; `_WORDS` has those for yes and no


@dataclass(frozen=True)
class Question:
    text: str
    options: list[Option]  # The last option does no harm, and is taken if there is no answer.
    how_to_type: str = ""
    takes_correction: bool = False
    shown: str = ""  # the step or the diff that it is about
    language: str = "text"
    cell: str = ""  # the front end's id of the cell to ask at, if not the running one
    unsaved: str = ""  # private words that it is about, which the notebook must not keep


@dataclass(frozen=True)
class Choice:
    option: str  # an option's id, or "correction"
    text: str = ""  # the correction, or the code as the user edited it


class User(Protocol):
    @property
    def can_answer(self) -> bool: ...

    def ask(self, question: str, secret: bool = False) -> str: ...

    def press(self, question: Question) -> Choice | None:
        """Ask with buttons. Return None if this front end has none."""
        return None

    def between_steps(self) -> None:
        """Apply any change to the conversation that was waiting, such as a button's."""
        return

    def stream(self, delta: str) -> None:
        """Show more of the model's text. An empty delta marks a pause: hold nothing back."""

    def end_stream(self, keep: bool = True) -> None: ...

    def show_code(self, title: str, code: str, language: str = "python") -> None: ...

    def show_step(self, title: str, code: str, language: str = "python", run: str = "") -> None:
        """Show code that is about to run. It is folded away when the turn ends."""
        self.show_code(title, code, language)

    @contextmanager
    def showing_unsaved(self, text: str) -> Iterator[None]:
        """Show private words while the block lasts, and leave them in no notebook."""
        self.tell(text)
        yield

    def strike_step(self, why: str) -> None:
        """Mark the step that was shown last as not run."""
        self.tell(why)

    def note(self, line: str) -> None:
        """Tell the user a line that is folded away with the steps."""
        self.tell(line)

    def show_status(self, line: str) -> None:
        """Show a line until there is something else to show."""

    def tell(self, line: str) -> None: ...


class Display(User, Protocol):
    """A user who is reached through a notebook's cell, which can show more than text."""

    def show(self, bundle: Bundle, folds: bool = False) -> None: ...

    def show_for_approval(self, title: str, code: str, language: str) -> None:
        """Show code to approve. It is shown again as it runs, so this copy counts as no step."""

    def show_earlier_exhibits(self, saved: list[Output]) -> None:
        """Show this cell's last charts and tables again, or else the pictures among `saved`."""

    def show_answer(self, bundle: Bundle, metadata: dict[str, Any]) -> Redraw:
        """Show the answer, in place of the model's latest words if it has just streamed them."""


def choose(user: User, question: Question) -> Choice:
    """Ask with buttons where the page has them, and otherwise for a typed reply."""
    quoted = f"“{visible(question.unsaved)}” " if question.unsaved else ""
    if pressed := user.press(replace(question, text=quoted + question.text)):
        return pressed
    # A notebook saves the prompt of a typed reply, so the private words are shown apart from it.
    with user.showing_unsaved(question.unsaved) if question.unsaved else nullcontext():
        return _typed_choice(user, question)


def _typed_choice(user: User, question: Question) -> Choice:
    for _ in range(_TRIES):
        if (typed := user.ask(f"{question.text} {question.how_to_type}").strip()) == _ESCAPE:
            break
        words = " ".join(re.sub(r"[.,!]", " ", typed.lower()).split())
        if option := next((x for x in question.options if _means_option(words, x)), None):
            return Choice(option.id)
        if typed and question.takes_correction:
            return Choice("correction", typed)
    return Choice(question.options[-1].id)


def agrees(user: User, text: str) -> bool:
    question = Question(text, [Option("yes", "Yes"), Option("no", "No")], "[y/n] ")
    return choose(user, question).option == "yes"


def _means_option(words: str, option: Option) -> bool:
    if option.id in _WORDS:
        return bool(_WORDS[option.id].fullmatch(words))
    return words in option.typed
