"""Two analysts on one project, with everything going wrong at random. Run by benchmarks/soak.py."""

import json
import queue
import random
import time
from collections import Counter
from contextlib import suppress

import nbformat
import psutil

from memdir import MemoryDir
from tests.kernels import Kernel, wait_until
from tests.standin import Fault, Reply, call, python, say

CELLS = [
    "n = globals().get('n', 0) + 1; n",
    "print(*range(3000))",
    "print('row,1,2.5\\n' * 300)",
    "import PIL.Image; PIL.Image.new('RGB', (300, 200))",
    "{}['missing']",
    "import time; time.sleep(0.05)",
]
FAULTS = {
    "overload": Fault.overloaded(),
    "rate limit": Fault.status(429, "rate_limit_error", "Slow down", {"retry-after": "0"}),
    "cut stream": Fault.cut("Half"),
    "error in stream": Fault.midstream("Half"),
    "refusal": say("No", stop_reason="refusal"),
    "empty reply": Reply([]),
    "cut call": python("x = 1; y = 2", cut_input=True),
    "malformed call": call("python", {"script": 1}),
    "unknown tool": call("teleport", {}),
}
LIMIT_FILES = "__import__('resource').setrlimit(__import__('resource').RLIMIT_FSIZE, ({}, -1))"


class Analyst:
    def __init__(self, notebook, environment):
        self.notebook, self.environment = notebook, environment
        self.restart()

    def restart(self):
        self.kernel = Kernel(self.notebook, self.environment)
        self.save()
        self.disk_is_full = False
        self.unsaved = []  # prompts that were answered after a warning that they may not be kept

    def save(self):
        title = nbformat.v4.new_markdown_cell("# Soak", id=self.notebook.stem)
        nbformat.write(nbformat.v4.new_notebook(cells=[title]), self.notebook)

    def run(self, source):
        return self.kernel.finish(self.kernel.send(source))


class Soak:
    def __init__(self, api, project, environment, seed):
        self.api, self.project = api, project
        self.user, self.model = random.Random(seed), random.Random(-seed)
        self.tally = Counter()
        self.prompts, self.memories, self.processes = [], [], []
        self.environment = environment | {
            "CTX_KERNEL_BUDGET_TOKENS": "7000",
            "CTX_KERNEL_MEMORY_LEARNING": "private",
        }
        api.defaults["agent"] = self._reply
        for source in ("compact", "notes", "rules", "recall", "extract"):
            api.defaults[source] = self._unreliable(source, api.defaults[source])

    def run(self, steps):
        analysts = [Analyst(self.project / f"{name}.ipynb", self.environment) for name in "ab"]
        deeds = [self.cell, self.turn, self.remember, self.compact]
        deeds += [self.interrupt, self.kill, self.fill_or_free_disk]
        try:
            for deed in deeds:  # so that a short soak has them all
                deed(analysts[0])
            while self.tally["steps"] < steps:
                [deed] = self.user.choices(deeds, [5, 8, 2, 1, 2, 1, 0.5])
                deed(self.user.choice(analysts))
            self.api.defaults["agent"] = say("All is well.")
            for analyst in analysts:
                if analyst.disk_is_full:
                    self.fill_or_free_disk(analyst)
                assert "All is well." in self.turn(analyst).text
        finally:
            for analyst in analysts:
                self._end(analyst)
        self.check()

    def check(self):
        assert self.api.violations == []
        journals = self.project.glob(".ctx/sessions/*/journal.jsonl")
        records = [json.loads(line) for path in journals for line in path.read_text().splitlines()]
        kept = {record["text"] for record in records if record.get("kind") == "Prompted"}
        assert set(self.prompts) - kept == set()
        remembered = {m.body.strip() for m in MemoryDir(self.project / "agent-memory").memories()}
        assert set(self.memories) - remembered == set()
        wait_until(lambda: not any(map(_is_alive, self.processes)))
        self.tally.update(record["kind"] for record in records if record.get("kind") == "Compacted")
        self.tally.update(prompts_kept=len(self.prompts), memories_kept=len(self.memories))

    def cell(self, analyst):
        cell = analyst.run(self.user.choice(CELLS))
        assert cell.reply.get("ename") in (None, "KeyError"), cell.text

    def turn(self, analyst):
        cell = _fails_plainly_if_at_all(analyst.run(f"%agent {(prompt := self._unique())}"))
        analyst.unsaved.append(prompt)
        if not analyst.disk_is_full:
            self.prompts += analyst.unsaved
            analyst.unsaved = []
        return cell

    def remember(self, analyst):
        cell = _fails_plainly_if_at_all(analyst.run(f"%memory add {(fact := self._unique())}"))
        if not cell.error:
            self.memories.append(fact)

    def compact(self, analyst):
        option = self.user.choice(["", "--micro", "--full", "--undo"])
        _fails_plainly_if_at_all(analyst.run(f"%compact {option}"))

    def interrupt(self, analyst):
        cell = self._start_something(analyst)
        analyst.kernel.interrupt()
        with suppress(queue.Empty):  # ipykernel sends no reply if it lands just outside the cell
            _fails_plainly_if_at_all(analyst.kernel.finish(cell, reply_within=5))
        self.tally["interrupts"] += 1

    def kill(self, analyst):
        self._start_something(analyst)
        self._end(analyst)
        analyst.restart()
        self.tally["kills"] += 1

    def fill_or_free_disk(self, analyst):
        analyst.disk_is_full = not analyst.disk_is_full
        analyst.kernel.value(LIMIT_FILES.format(200 if analyst.disk_is_full else -1))
        self.tally["full disks"] += analyst.disk_is_full

    def _start_something(self, analyst):
        magic = self.user.choice(["%agent", "%agent", "%memory add", "%compact"])
        cell = analyst.kernel.send(f"{magic} {self._unique()}")
        wait_until(analyst.kernel.client.iopub_channel.msg_ready)
        time.sleep(self.user.expovariate(15))
        return cell

    def _end(self, analyst):
        process = psutil.Process(analyst.kernel.process.pid)
        self.processes += [process, *process.children(recursive=True)]
        analyst.kernel.kill()

    def _unique(self):
        return " ".join("".join(self.user.choices("abcdefghik", k=7)) for _ in range(4))

    def _reply(self, request):
        self.tally["steps"] += 1
        roll = self.model.random()
        if roll < 0.15:
            self.tally[name := self.model.choice(list(FAULTS))] += 1
            return FAULTS[name]
        return say("Done.") if roll < 0.35 else python(self.model.choice(CELLS))

    def _unreliable(self, source, good):
        def reply(request):
            if self.model.random() < 0.7:
                return good
            self.tally[f"failing {source}"] += 1
            return self.model.choice([say("<summary>Cut"), FAULTS["overload"], FAULTS["refusal"]])

        return reply


def _fails_plainly_if_at_all(cell):
    assert cell.reply.get("ename") in (None, "CtxError", "Transient", "KeyboardInterrupt"), (
        cell.text
    )
    return cell


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
