"""The two routes from a page to the kernel, with callbacks that only take note."""

import pytest

from tests.kernels import PATIENCE
from tests.sidebar.page import Page, page_cell

CHANNEL = """
import os, threading, time
from ctx_kernel.frontend.sidebar.channel import Channel
heard = []
def note(data):
    is_main = threading.current_thread() is threading.main_thread()
    heard.append((is_main, [cell['tags'] for cell in data['arguments']['cells']]))
def answer(data):
    note(data)
    channel.send(reply={'to': data['request'], 'result': None}, snapshot={'joined': True})
channel = Channel(get_ipython().kernel, answer, note)
"""
BUSY = "print(5 * 111, flush=True)\nwhile not os.path.exists('go'):\n    time.sleep(0.01)"
PUBLIC, PRIVATE = [page_cell("a", "1")], [page_cell("a", "1", ["ctx-private"])]


@pytest.fixture
def kernel(start):
    kernel = start(load=False)
    kernel.run(CHANNEL)
    return kernel


@pytest.fixture
def page(kernel):
    page = Page(kernel)
    kernel.run("heard.clear()")
    yield page
    page.close()


def statuses_after_the_urgent_request(kernel):
    while True:
        message = kernel.client.get_iopub_msg(timeout=PATIENCE)
        is_idle = message["content"].get("execution_state") == "idle"
        if is_idle and message["parent_header"]["msg_type"] == "ctx_kernel_request":
            break
    while True:
        message = kernel.client.get_iopub_msg(timeout=PATIENCE)
        if message["msg_type"] == "status":
            yield message["content"]["execution_state"], message["parent_header"]["msg_id"]


def test_an_urgent_list_reaches_a_busy_kernel_and_no_older_one_undoes_it(kernel, page, project):
    cell = kernel.finish(kernel.send(BUSY), until="555")
    older = page.send("cells", cells=PUBLIC)
    page.urgently(PRIVATE)
    assert next(statuses_after_the_urgent_request(kernel)) == ("busy", cell.request)
    (project / "go").touch()
    kernel.finish(cell)
    page.reply_to(older)
    page.show(PUBLIC)
    private = [["ctx-private"]]
    assert kernel.value("heard") == repr([(False, private), (True, private), (True, [[]])])


def test_an_idle_kernel_stays_idle_after_an_urgent_request(kernel, page):
    page.urgently(PRIVATE)
    cell = kernel.send("1")
    assert next(statuses_after_the_urgent_request(kernel)) == ("busy", cell.request)


def test_closing_gives_up_the_control_route(kernel):
    handlers = "'ctx_kernel_request' in get_ipython().kernel.control_handlers"
    assert kernel.value(handlers) == "True"
    kernel.run("channel.close()")
    assert kernel.value(handlers) == "False"
