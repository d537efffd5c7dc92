"""The user, as reached through a terminal."""

import sys

import click

from ctx_kernel.markup import printable
from ctx_kernel.user import User


class TerminalUser(User):
    @property
    def can_answer(self) -> bool:
        return sys.stdin.isatty()

    def ask(self, question: str, secret: bool = False) -> str:
        return str(click.prompt(question, "", secret, prompt_suffix="", show_default=False))

    def tell(self, line: str) -> None:
        click.echo(printable(line), err=True)

    def show_status(self, line: str) -> None:
        self.tell(line)

    def show_code(self, title: str, code: str, language: str = "python") -> None:
        self.tell(code)

    def stream(self, delta: str) -> None:
        pass

    def end_stream(self, keep: bool = True) -> None:
        pass
