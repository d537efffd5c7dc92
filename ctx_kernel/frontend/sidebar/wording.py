"""Reword a notice for someone who has pressed a button: name the button, and not its magic."""

import re

_BUTTONS = {
    r"%context": "the Context tab",
    r"%context show ID": "the button that reads an output in full",
    r"%context unpin ID": "its pin under Outputs",
    r"%context rules": "the Session tab",
    r"%context rules add TEXT": "“Add” in the Session tab",
    r"%context rules add (.+)": r"“\1”",
    r"%compact": "“Compact”",
    r"%memory (?:check|show \S+)": "the Memory tab",
    r"%memory edit \S+ TEXT": "its pencil",
    r"%memory forget [^-\s]\S*": "“Forget” in the Memory tab",
    r"%memory share \S+": "“Share with the team” in the Memory tab",
}
_MAGIC = re.compile(r"(^|[.!?] )?`(%[^`\n]+)`", re.MULTILINE)


def with_buttons(notice: str) -> str:
    """A magic that has no button is left as it is."""

    def reworded(found: re.Match[str]) -> str:
        for magic, button in _BUTTONS.items():
            if match := re.fullmatch(magic, found[2]):
                words = match.expand(button)
                return words if found[1] is None else found[1] + words[0].upper() + words[1:]
        return found[0]

    return _MAGIC.sub(reworded, notice)
