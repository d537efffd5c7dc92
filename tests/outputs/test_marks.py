"""The marks say what the model really got."""

import base64
import io

import pytest
from PIL import Image

from ctx_kernel.frontend.sidebar import outputs
from ctx_kernel.outputs import drawing
from tests.ladder.desk import Desk
from tests.standin import call, say

CHART = {"image/svg+xml": "<svg><text>Sales</text></svg>"}


def png():
    Image.new("RGB", (20, 20), "teal").save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


@pytest.fixture
def desk(api, tmp_path):
    with Desk(api, tmp_path) as desk:
        yield desk


@pytest.fixture
def drawn(monkeypatch):
    """In place of the optional libraries. It lists what each start of them was given."""
    batches = []
    monkeypatch.setattr(drawing, "can_draw", lambda chart: True)
    monkeypatch.setattr(drawing, "draw", lambda x: batches.append(x) or [png()] * len(x))
    return batches


def show(desk, *bundles, source="show()"):
    displays = [{"output_type": "display_data", "data": data} for data in bundles]
    return desk.session.record_run("user", desk.session.next_run, source, displays)


def mark_after_a_turn(desk, api, run, *steps):
    api.script(*steps, say("Seen."))
    desk.ask("Look.")
    mark = outputs.state(desk.session)["outputs"][run.id]
    return mark["state"], mark["lacks"]


def pictures_in(request):
    results = (block for x in request.seen for block in x["content"] if "tool_use_id" in block)
    return sum(part["type"] == "image" for result in results for part in result["content"])


def test_plots_that_did_not_go_are_counted_until_they_are_read(desk, api):
    run = show(desk, *[{"image/png": png()}] * 9)
    assert mark_after_a_turn(desk, api, run) == ("partial", "The model has 6 of 9 pictures.")
    offset = run.output_start + run.images[6]["offset"]
    assert f"offset={offset}" in api.requests[0].text
    read_on = call("read_output", {"id": run.id, "offset": offset})
    assert mark_after_a_turn(desk, api, run, read_on) == ("whole", "")


def test_a_chart_that_cannot_be_drawn_goes_as_words(desk, api, monkeypatch):
    monkeypatch.setattr(drawing, "can_draw", lambda chart: False)
    state, lacks = mark_after_a_turn(desk, api, show(desk, CHART))
    assert state == "partial" and "0 of 1 picture, and a description" in lacks
    assert "Text: Sales" in api.requests[0].text


def test_only_the_newest_charts_are_drawn_and_all_at_once(desk, api, drawn):
    oldest, *_, newest = [show(desk, CHART, source=f"chart({n})") for n in range(20)]
    assert drawn == []
    assert mark_after_a_turn(desk, api, newest) == ("whole", "")
    assert list(map(len, drawn)) == [6] and pictures_in(api.requests[0]) == 6
    assert mark_after_a_turn(desk, api, oldest)[0] == "partial"


def test_a_result_is_the_same_whether_or_not_its_chart_was_drawn(desk, api, drawn, monkeypatch):
    with_picture = show(desk, CHART)
    mark_after_a_turn(desk, api, with_picture)
    monkeypatch.setattr(drawing, "can_draw", lambda chart: False)
    assert show(desk, CHART).repeats(with_picture)


def test_an_erased_chart_is_not_drawn_later(desk, api, drawn):
    erased, kept = show(desk, CHART), show(desk, CHART)
    desk.session.store.erase(erased.id)
    desk.session.store.drawings(kept.id, 1)
    assert [file.name for file in desk.session.folder.outputs.glob("*.png")] == [
        "run-2.chart-1.png"
    ]


@pytest.mark.parametrize("data", [{"text/html": "<iframe></iframe>"}, {"image/png": "AAAA"}])
def test_what_only_the_user_can_see_is_not_whole(desk, api, data):
    state, lacks = mark_after_a_turn(desk, api, show(desk, data))
    assert state == "partial" and "only you can see" in lacks


def test_a_model_that_cannot_see_has_no_plots(seat):
    desk = seat("llama")
    run = show(desk, {"image/png": png()})
    assert mark_after_a_turn(desk, desk.api, run) == ("partial", "The model has 0 of 1 picture.")


def test_a_picture_in_a_markdown_cell_is_a_picture(desk, api):
    source = f"![](data:image/png;base64,{png()}) Amounts are in cents."
    run = desk.session.record_run("markdown", "a", source, [])
    assert mark_after_a_turn(desk, api, run) == ("whole", "")
    assert "![](inline-picture-1) Amounts are in cents." in api.requests[0].text
    assert pictures_in(api.requests[0]) == 1
