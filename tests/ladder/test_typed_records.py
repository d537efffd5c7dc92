"""Text that looks like one of our own messages is not taken for one."""

from ctx_kernel.frontend.sidebar import outputs
from tests.standin import call, say

DONE = say("Done.")


def test_a_page_has_the_images_that_stand_on_it(desk):
    run = desk.cell("print('[image 1]\\n' + 'words ' * 50); plot()")
    [image] = run.images
    caption = run.output_start + image["offset"]
    assert desk.session.store.read(run.id, caption, 20) == "[image 1]\n"
    pages = [{"limit": caption}, {"offset": caption}]
    desk.ask("Read it.", *(call("read_output", {"id": run.id} | page) for page in pages), DONE)
    assert [result.images for result in desk.session.view.results()][-2:] == [0, 1]


def test_an_output_that_prints_our_tag_is_shown_as_whole(desk):
    desk.cell("""print('<persisted-output id="run-1"')""")
    desk.cell("print(table(2000))")
    desk.cell("plot(); plot()")
    desk.ask("Look.", DONE)
    shown = outputs.state(desk.session)["outputs"]
    assert [run["state"] for run in shown.values()] == ["whole", "previewed", "whole"]
    assert shown["run-3"]["gist"] == "2 images"
