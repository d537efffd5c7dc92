"""Shell commands."""

import psutil
import pytest

from ctx_kernel.plugins.shell.supervisor import windows_command_line
from tests.kernels import wait_until
from tests.standin import call
from tests.subagents.helpers import all_end


def shell(command):
    return "shell", {"command": command}


def test_a_command_is_approved_and_its_output_shown(asking, use, project):
    declined, fine, failed = use(
        asking,
        shell("touch no"),
        shell("cat; pwd; printf 'caf\\303\\251 \\377'"),
        shell("echo oops >&2; exit 3"),
        answers="nyy",
    )
    assert "declined" in declined and not (project / "no").exists()
    assert f"{project}\ncafé" in fine and not fine.is_error
    assert "oops\nExit status 3" in failed and failed.is_error
    assert "touch no" in use.cell.text and "oops\nExit status 3" in use.cell.text


def test_long_output_is_masked_stored_and_can_be_erased(kernel, use, stored):
    preview, found, page = use(
        kernel,
        shell("seq 100000; echo $ANTHROPIC_API_KEY"),
        ("search_history", {"query": "54321"}),
        ("read_output", {"id": "run-1", "offset": 300_000}),
    )
    assert '<persisted-output id="run-1"' in preview and "100000\n[masked]" in preview
    assert "54320\n54321" in found and "\n52000\n" in page
    kernel.run("%context forget run-1")
    assert "52000\n" not in stored() and "52000\\n" not in stored()
    assert "seq 100000" not in stored()


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (["cmd", "/c", 'git commit -m "a b" & dir'], 'cmd /s /c "git commit -m "a b" & dir"'),
        (
            [r"C:\My Windows\CMD.EXE", "/C", r'"C:\a b\x.exe" "c\"'],
            r'"C:\My Windows\CMD.EXE" /s /c ""C:\a b\x.exe" "c\""',
        ),
        (
            [r"C:\a b\npx.CMD", "-y", "a&b", '{"k": 1}', "c d\\", ""],
            r'cmd.exe /s /c ""C:\a b\npx.CMD" -y "a&b" "{""k"": 1}" "c d\\" """',
        ),
        (["python.exe", "-c", 'print("a b")'], r'python.exe -c "print(\"a b\")"'),
    ],
)
def test_on_windows_cmd_gets_quotes_that_it_reads(command, line, monkeypatch):
    monkeypatch.delenv("COMSPEC", raising=False)
    assert windows_command_line(*command) == line


def test_no_process_outlives_an_interrupt_or_the_kernel(kernel, api, project):
    command = "(sleep 600 & echo $! > a); sleep 600 & echo $! $$ >> a; mv a b; wait"
    for stop in ["interrupt", "kill"]:
        api.script(call(*shell(command)))
        cell = kernel.send(f"%agent Go on until the {stop}.")
        wait_until((pids := project / "b").exists)
        processes = [psutil.Process(int(pid)) for pid in pids.read_text().split()]
        pids.unlink()
        if stop == "kill":
            kernel.process.kill()
        else:
            kernel.interrupt()
            assert kernel.finish(cell).error
        all_end(processes)
