"""Steps that await or fork."""

import pytest

from ctx_kernel.plugins.subagents.kernels.child import SubagentKernel
from tests.standin import python, say

SETUP = """
import asyncio, os, sys, time
async def later(value):
    await asyncio.sleep(0.01)
    return value
"""
SERVER = """
async def echo(reader, writer):
    writer.write((await reader.readline()).upper())
server = await asyncio.start_server(echo, '127.0.0.1', 0)
reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
queue, lock = asyncio.Queue(), asyncio.Lock()
getting = asyncio.create_task(queue.get())
"""


@pytest.fixture
def turn(kernel, api):
    kernel.run(SETUP)

    def turn(*steps, cell="%agent Go."):
        api.script(*map(python, steps), say("Done."))
        return kernel.run(cell).text

    return turn


@pytest.mark.parametrize("cell", ["%agent Go.", "await later(0)\n%agent Go."])
def test_tasks_work_within_a_step_and_across_steps(kernel, turn, cell):
    turn(
        "t = asyncio.create_task(later(1)); a = await t",
        "b = await asyncio.gather(later(2), later(3))",
        "kept = asyncio.create_task(later(4))",
        "c = await kept",
        "async with asyncio.TaskGroup() as group:\n    d = group.create_task(later(5))",
        "try:\n    async with asyncio.timeout(0.01):\n        await asyncio.sleep(999)\n"
        "except TimeoutError:\n    e = 6",
        "left = asyncio.create_task(later(7))",
        cell=cell,
    )
    assert kernel.run("a, b, c, d.result(), e, await left").text == "(1, [2, 3], 4, 5, 6, 7)"


def test_a_step_uses_the_tasks_and_connections_of_a_users_cell(kernel, turn):
    kernel.run(SERVER)
    turn(
        "async with lock:\n    await queue.put('put')\ngot = await getting",
        "writer.write(b'hello\\n')\nheard = await reader.readline()",
    )
    assert kernel.value("got, heard") == "('put', b'HELLO\\n')"


def test_an_awaited_error_is_reported_and_the_turn_goes_on(turn):
    text = turn("await later(0)\n1 / 0", "await later(0)\nsys.exit(3)", "await later(6 * 7)")
    assert "ZeroDivisionError" in text and "SystemExit" in text and "42" in text


@pytest.mark.parametrize("cell", ["%agent Go.", "await later(0)\n%agent Go."])
def test_queued_cells_wait_in_order_while_a_step_awaits(kernel, turn, api, project, cell):
    kernel.run("order = []")
    waits = "print(5 * 111, flush=True)\nwhile not os.path.exists('go'):\n    await later(0)"
    api.script(python(f"{waits}\nawait later(0)\norder.append(0)"), say("Done."))
    running = kernel.finish(kernel.send(cell), until="555")
    queued = [kernel.send(f"order.append({n})") for n in (1, 2, 3)]
    (project / "go").touch()
    assert not any(kernel.finish(each).error for each in (running, *queued))
    assert kernel.value("order") == "[0, 1, 2, 3]"


@pytest.mark.parametrize(
    "waiting",
    ["await asyncio.Event().wait()", "time.sleep(999)", "await asyncio.create_task(block())"],
)
def test_an_interrupt_ends_an_awaiting_step_after_its_cleanup(kernel, turn, api, waiting):
    kernel.run("async def block():\n    time.sleep(999)")
    body = f"    print(5 * 111, flush=True)\n    {waiting}"
    api.script(python(f"try:\n{body}\nfinally:\n    cleaned = await later(True)\nafter = 1"))
    cell = kernel.finish(kernel.send("%agent Go."), until="555")
    kernel.interrupt()
    assert kernel.finish(cell).reply["ename"] == "KeyboardInterrupt"
    assert kernel.run("await later((cleaned, 'after' in globals()))").text == "(True, False)"


def test_awaiting_the_kernels_own_task_is_an_error(kernel, turn):
    text = turn("await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})\nafter = 1")
    assert "could never end" in text
    assert kernel.run("await later('after' in globals())").text == "False"


@pytest.mark.parametrize("before", ["", "await later(0)\n"])
def test_a_fork_ends_with_its_step(kernel, turn, api, before):
    endings = ["sys.exit(0)", "sys.exit(3)", "exit()", "1 / 0", "pass", "await asyncio.sleep(0)"]
    reap = "statuses.append(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))"
    kernel.run("statuses = []")
    text = turn(
        *(f"{before}if (pid := os.fork()) == 0:\n    {end}\nelse:\n    {reap}" for end in endings)
    )
    assert kernel.value("statuses") == "[0, 3, 0, 1, 0, 1]"
    assert "Done." in text
    assert sum(request.source == "agent" for request in api.requests) == len(endings) + 1


def test_a_fork_in_a_sub_agents_kernel_ends_with_its_step(project):
    child = SubagentKernel({"folder": str(project)}, lambda name: False)
    try:
        child.start("")
        code = (
            "import os, sys\nif (pid := os.fork()) == 0:\n    sys.exit(3)\n"
            "print('status', os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))"
        )
        assert "status 3" in str(list(child.run(code).outputs))
    finally:
        child.close()
