"""Put a question to the user: with buttons where the page has them, and else to be typed."""

import re

from ctx_kernel.agent.protocols import Answer, Option, Question, User

_YES = r"(?:y|yes|yep|yeah|ok|okay|sure|go ahead|do it|run it)"
_WORDS = {
    "yes": re.compile(rf"(?:please )?{_YES}(?: (?:{_YES}|please|thanks))*"),
    "no": re.compile(r"(?:n|no|nope)(?: (?:thanks|thank you))?"),
}
_ESCAPE = "\x1b"
_TRIES = 3  # some front ends answer with nothing when their box is dismissed


def choose(user: User, question: Question) -> Answer:
    if pressed := user.press(question):
        return pressed
    for _ in range(_TRIES):
        if (typed := user.ask(f"{question.text} {question.how_to_type}").strip()) == _ESCAPE:
            break
        words = " ".join(re.sub(r"[.,!]", " ", typed.lower()).split())
        if option := next((x for x in question.options if _names(words, x)), None):
            return Answer(option.id)
        if typed and question.takes_correction:
            return Answer("correction", typed)
    return Answer(question.options[-1].id)


def agrees(user: User, text: str) -> bool:
    question = Question(text, [Option("yes", "Yes"), Option("no", "No")], "[y/n] ")
    return choose(user, question).option == "yes"


def _names(words: str, option: Option) -> bool:
    if option.id in _WORDS:
        return bool(_WORDS[option.id].fullmatch(words))
    return words in option.typed
