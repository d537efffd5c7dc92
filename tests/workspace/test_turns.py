"""Turns driven straight through the workspace, with a real shell and no model."""

import pytest
from IPython.core.interactiveshell import InteractiveShell

from ctx_kernel.context.items import text_of
from ctx_kernel.context.tokens import Meter
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import new_session
from ctx_kernel.journal.turns import runs_of, turns_in
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from ctx_kernel.workspace.rewinding import Rewind
from ctx_kernel.workspace.workspace import TurnRequest, Workspace
from tests.ladder.desk import QuietUser


class Person(QuietUser):
    can_answer = True

    def __init__(self, *replies):
        super().__init__()
        self.replies = list(replies)

    def ask(self, question, secret=False):
        return self.replies.pop(0)


@pytest.fixture
def names():
    return {"rows": [1, 2, 3]}


@pytest.fixture
def workspace(tmp_path, names, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shell, project, settings = InteractiveShell(), Project(tmp_path), CtxKernel()
    shell.user_ns.update(names)
    session, recorder = Session(new_session(project), "kernel", Meter(), print), Recorder(shell)
    kernel = LiveKernel(shell, recorder, settings, session.masks)
    yield Workspace(session, kernel, settings, project)
    recorder.close()
    session.folder.release()


def take(workspace, user, *codes):
    turn = workspace.begin(workspace.context(user), TurnRequest("Tidy the rows.", "a cell"))
    with turn.ending():
        outcomes = [turn.call("python", {"code": code}) for code in codes]
        turn.answer("They are tidy.")
    return outcomes


def test_a_call_is_approved_run_and_recorded(workspace, names):
    [outcome] = take(workspace, Person("y"), "rows.append(4)")

    assert names["rows"] == [1, 2, 3, 4] and "3 → 4" in text_of(outcome.content)
    session = workspace.session
    assert runs_of(session.records, turns_in(session.records)) == outcome.runs
    roles = [message["role"] for message in session.request()["messages"]]
    assert roles == ["user", "assistant", "user", "assistant"]


def test_a_declined_or_malformed_call_runs_nothing(workspace, names):
    take(workspace, Person("n"), "rows.clear()")
    [malformed] = take(workspace, Person(), 7)

    assert names["rows"] == [1, 2, 3] and malformed.is_error and not workspace.session.view.runs


def test_a_turn_that_nobody_can_approve_ends_as_failed(workspace, names):
    with pytest.raises(CtxError, match="nobody to ask"):
        take(workspace, QuietUser(), "rows.clear()")

    assert names["rows"] == [1, 2, 3] and workspace.session.view.outcome == "failed"


def test_a_rewind_takes_back_only_the_last_turn(workspace, names):
    take(workspace, Person("y"), "rows.append(4)")
    take(workspace, Person("t"), "rows.append(5)", "rows.reverse()")

    workspace.rewinder.run(Person(), Rewind())

    sent = str(workspace.session.request())
    assert names["rows"] == [1, 2, 3, 4] and "append(4)" in sent and "append(5)" not in sent


def test_a_rerun_belongs_to_the_turn_that_it_repeats(workspace, names):
    take(workspace, Person("y"), "rows.append(4)")
    again = workspace.rerun(workspace.context(Person("y")), TurnRequest(cell="a cell"), 1)
    with again.ending():
        again.call("python", {"code": "rows.append(4)"})

    assert workspace.session.view.turn == 1 and names["rows"] == [1, 2, 3, 4, 4]
    workspace.rewinder.run(Person(), Rewind())
    assert names["rows"] == [1, 2, 3]
