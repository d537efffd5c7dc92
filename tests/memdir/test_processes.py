"""Real processes, racing and dying."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from memdir import MemoryDirError
from memdir.check import check
from memdir.folder import Folder
from memdir.ledger import Ledger

WRITER = """
import sys, memdir
store = memdir.MemoryDir(sys.argv[1], author="Ana")
for number in range(50):
    store.add(f"Fact {number} from writer {sys.argv[2]}")
"""

# Stops just before its nth rename or deletion, and waits there to be killed.
VICTIM = """
import itertools, sys, memdir
store = memdir.MemoryDir(sys.argv[1], author="Ana")
draft = store.draft()
draft.update("amounts", "Amounts and totals are cents")
draft.forget("totals")
draft.add("Prefers polars", type="user")
steps = itertools.count()

def pause(event, arguments):
    changes = event == "os.rename" or event == "os.remove" and str(arguments[0]).endswith(".md")
    if changes and next(steps) == int(sys.argv[2]):
        print("paused", flush=True)
        sys.stdin.read()

sys.addaudithook(pause)
store.apply(draft.change("Merge"))
"""

CONSOLIDATOR = """
import sys, memdir.ledger
with memdir.ledger.Ledger(memdir.MemoryDir(sys.argv[1])).consolidation_lock() as held:
    print(held, flush=True)
    sys.stdin.read()
"""


def start(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_eight_processes_writing_fifty_each_lose_none(store):
    writers = [start(WRITER, store.path, number) for number in range(8)]
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0] * 8
    assert len({memory.body for memory in store.memories()}) == 400
    assert len((store.path / "MEMORY.md").read_bytes().splitlines()) == 400
    assert {problem.kind for problem in check(store).problems} == {"not judged", "too long"}


def test_threads_may_share_one_store(store):
    def add_and_find(number):
        return store.add(f"word{number}").memory in store.search(f"word{number}")

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(add_and_find, range(20)))
    assert len(store.index().text.splitlines()) == 20


def test_a_kill_at_any_step_leaves_the_old_state(store, contents):
    store.add("Amounts are cents", name="Amounts")
    store.add("Totals are cents", name="Totals")
    old = contents()
    for step in itertools.count():
        with start(VICTIM, store.path, step) as victim:
            if not victim.stdout.readline():
                break
            victim.kill()
        assert [memory.name for memory in store.memories()] == ["Amounts", "Totals"]
        assert contents() == old
    assert step == 7  # the record, five files, and the record's rename
    assert [memory.name for memory in store.memories()] == ["Amounts", "Prefers polars"]


def test_a_full_disk_halfway_leaves_the_old_state(store, contents, monkeypatch):
    store.add("Amounts are cents")
    old, write = contents(), Folder.write

    def fail_on_the_index(folder, file, text):
        if file == "MEMORY.md":
            raise OSError(28, "No space left on device")
        write(folder, file, text)

    monkeypatch.setattr(Folder, "write", fail_on_the_index)
    with pytest.raises(MemoryDirError, match="No space left"):
        store.add("Totals are cents")
    assert contents() == old


def test_one_process_consolidates_at_a_time_and_a_dead_one_lets_go(store):
    store.add("Amounts are cents")
    with start(CONSOLIDATOR, store.path) as other:
        assert other.stdout.readline() == "True\n"
        with Ledger(store).consolidation_lock() as held:
            assert not held
        store.add("Writes go on")
        other.kill()
    with Ledger(store).consolidation_lock() as held:
        assert held
