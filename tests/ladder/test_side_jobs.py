"""Every side job has a bound on its input and a breaker."""

from itertools import pairwise

import pytest

from ctx_kernel.errors import CtxError
from ctx_kernel.model import side_jobs
from ctx_kernel.plugins.memory.store import store_for
from ctx_kernel.workspace.tools.registry import Tool
from ctx_kernel.workspace.turn import Plugin
from tests.ladder.work import DONE, NOTES, talk
from tests.memory.judge import judge
from tests.standin import call, say
from tests.standin.script import invalid


def heard(desk):
    while not desk.worker.news.empty():
        desk.user.tell(desk.worker.news.get())
    return desk.user.lines


class ManyTools(Plugin):
    def tools(self, user):
        return [Tool(f"tool_{n}", f"Gauge number {n}.", print, {}) for n in range(40)]


@pytest.mark.parametrize("source", ["notes", "rules", "extract", "recall", "tools"])
def test_a_job_that_keeps_failing_stops_says_so_once_and_can_be_started_again(open_desk, source):
    desk = open_desk(budget_tokens=200_000)
    desk.api.defaults |= {"notes": NOTES, "recall": say("[]"), "tools": say("tool_1")}
    desk.api.defaults["judge"] = judge()
    desk.workspace.plugins.append(ManyTools())
    store = store_for(desk.project, desk.settings, 200_000)
    towns = iter(["Aden", "Bonn", "Cork", "Graz", "Kiel", "Lyon"])
    good, desk.api.defaults[source] = desk.api.defaults[source], invalid("No.")

    def work():
        store.add(f"The stores of {next(towns)} are shut.")  # Recall needs one that is not in view.
        desk.ask("Go on with the stores.", call("tool_search", {"query": "rain"}), talk(9000))

    for _ in range(5):
        work()
    sizes = [request.tokens for request in desk.sent(source)]
    # Each round adds a memory of about 50 tokens, and a turn of 9,000 that must not pile up.
    assert len(sizes) == 3 and all(later < earlier + 100 for earlier, later in pairwise(sizes))
    assert len([line for line in heard(desk) if "`%context retry`" in line]) == 1
    assert len(side_jobs.stopped(desk.session)) == 1

    desk.api.defaults[source] = good
    side_jobs.retry(desk.session)
    work()
    assert desk.sent(source)[-1].status == 200 and not side_jobs.stopped(desk.session)


def test_a_long_backlog_of_notes_is_read_in_small_requests_and_its_oldest_part_is_left_out(desk):
    for number in range(14):
        desk.ask(f"Question {number}.", talk(5000))
    failed = len(desk.sent("notes"))
    desk.api.defaults["notes"] = NOTES
    side_jobs.retry(desk.session)
    desk.ask("The last question.", talk(2000))
    requests = desk.sent("notes")[failed:]
    assert 1 < len(requests) < 5 and all(request.tokens < 25_000 for request in requests)
    assert "Question 1." not in requests[0].text and "The work so far." in requests[0].text
    assert any("The last question." in request.text for request in requests)
    assert desk.session.view.notes.through > desk.session.view.items[-1].position


def test_a_side_model_with_a_smaller_window_than_was_thought_gets_smaller_requests(open_desk):
    def notes(request):
        too_long = invalid(f"prompt is too long: {request.tokens} tokens > 8000 maximum")
        return too_long if request.tokens > 8000 else NOTES

    desk = open_desk(budget_tokens=200_000)
    desk.api.defaults["notes"] = notes
    for _ in range(5):
        desk.ask("Go on.", talk(11_000))
    assert sum(request.status != 200 for request in desk.sent("notes")) == 1
    assert desk.session.view.notes.through > desk.session.view.items[-1].position


def test_material_beyond_the_bound_is_not_sent(desk):
    desk.ask("Hello.", DONE)
    window = desk.agent.window(desk.user)
    side = side_jobs.SideModel(desk.session, window.connection, desk.session.view.profile)
    with pytest.raises(CtxError, match="room"):
        side.ask(side_jobs.Job("tools", "", "", 100), "many words " * 60_000)
    assert not desk.sent("tools")
