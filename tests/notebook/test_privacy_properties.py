"""Whatever came before, a private cell's words are in no later request and no file of ours."""

import json
import re

import pytest

from tests.notebook.front_ends import EDITORS, Colab, Nbclient
from tests.notebook.seeded import SEEDS, Dice, marked_in
from tests.standin import call, say
from tests.subagents.helpers import last

BUDGET = 32_000  # small enough for notes to be taken
PLANTED = 5
WAYS_TO_DERIVE = [
    "{new} = {old}",
    "{new} = {{'all': [{old}, 1]}}",
    "{new} = []\n{new}.append({old})",
    "def get_{new}():\n    return {old}\n{new} = get_{new}()",
    "_{new} = lambda: {old}\n{new} = (_{new}(),)",
]
WAYS_TO_SHOW = ["{}", "shown = [{}]\nprint(shown)", "display((lambda: {})())"]
FILLER = "The stores differ a lot. " * 60  # so that a compaction is worth making
SHOW = "get_ipython().showtraceback()"  # unlike a raise, it does not stop a Run All


def echo(request):
    """The model repeats every marked word that it has seen, and can know no other."""
    return "\n".join(f"Seen {word} here." for word in marked_in(request.text)) or "Seen nothing."


def answer(request):
    return say(f"{echo(request)}\n\n{FILLER}")


def runs_in(request):
    return re.findall(r"run-\d+", request.text) or ["run-1"]


class Analyst:
    def __init__(self, dice, api, stored, notebook, front_end, approval):
        self.settings = {"budget_tokens": BUDGET, "approval": approval}
        self.dice, self.api, self.stored, self.notebook = dice, api, stored, notebook
        self.planted = [notebook.insert(self.source(number)) for number in range(PLANTED)]
        self.words = {cell: self.words_of(cell) for cell in self.planted}  # of every version
        self.private = []
        self.derived = []  # open cells that make a variable from a planted one, and print nothing
        self.checked = self.asked = 0
        self.open(front_end)
        self.ask(answers=["y"] if approval == "ask" else None)  # to using the model at all

    def source(self, number):
        word, indent = self.dice.word, self.dice.choice(["    ", "\t"])
        # The printed word is spelt backwards, so that only the output holds it.
        return (
            f"def fail_{number}():\n{indent}return len('{word()}') / 0\n"
            f"text_{number} = '{word()}'\n"
            f"print('row', '{word()[::-1].upper()}'[::-1].lower(), 'ends')"
        )

    def words_of(self, cell):
        return marked_in(cell.source) + marked_in(cell.source[::-1].lower())

    def open(self, front_end):
        self.notebook.open(front_end, **self.settings)
        self.run_planted()

    def run_planted(self):
        for cell in self.planted + self.derived:
            self.notebook.run(cell)
        self.notebook.save()

    def prompt(self):
        self.asked += 1
        return self.notebook.insert(f"%%agent --yes\nQuestion {self.asked}.")

    def ask(self, *replies, answers=None):
        self.api.script(*replies)
        self.notebook.run(cell := self.prompt(), answers=answers)
        cell.outputs = []  # an answer that is saved in the notebook is outside the promise

    def magic(self, line, **options):
        """In a cell that is then deleted, so that Run All does not repeat it."""
        self.notebook.run(cell := self.notebook.insert(line), **options)
        self.notebook.delete(cell)

    def tool(self):
        """The dice are thrown now, since the model replies in another thread."""
        path, number = self.notebook.path.name, self.dice.randrange(100)

        names = [f"text_{n}" for n in range(PLANTED)] + [
            f"made_{n}" for n in range(len(self.derived))
        ]

        def pick(items):
            return items[number % len(items)]

        inputs = {
            "read_notebook": lambda _: {"path": path},
            "read_file": lambda _: {"path": path},
            "grep": lambda _: {"pattern": "zq[a-z]+"},
            "read_output": lambda request: {"id": pick(runs_in(request))},
            "search_history": lambda request: {"query": pick(marked_in(request.text) or ["row"])},
            "inspect_variable": lambda _: {"name": pick(names)},
            "scratchpad": lambda request: {"fact": pick(echo(request).splitlines())},
        }
        name = self.dice.choice(list(inputs))
        print(f"  the model calls {name}")
        return lambda request: call(name, inputs[name](request), echo(request))

    # The steps.

    def use_tools(self):
        self.ask(*(self.tool() for _ in range(3)))

    def delegate(self, background=False):
        def launch(request):
            return call("agent", {"task": echo(request), "run_in_background": background})

        self.api.script(self.tool(), self.tool(), source="subagent")
        self.ask(launch, call("wait_for_agents", {}))

    def delegate_in_the_background(self):
        self.delegate(background=True)

    def raise_through_a_cell(self):
        number = self.dice.randrange(PLANTED)
        self.notebook.enter(f"try:\n    fail_{number}()\nexcept ZeroDivisionError:\n    {SHOW}")
        self.notebook.save()
        self.ask()

    def edit(self):
        cell = self.dice.choice([x for x in self.planted if marked_in(x.source)])
        old, new = self.dice.choice(marked_in(cell.source)), self.dice.word()
        cell.source = cell.source.replace(old, new)
        self.words[cell].append(new)
        self.notebook.run(cell)
        if self.dice.random() < 0.5:
            self.notebook.save()

    def insert_above(self):
        self.notebook.run(self.notebook.insert(f"limit = {self.dice.randrange(10**6)}", at=0))

    def pin(self):
        run = self.dice.choice(runs_in(last(self.api, "agent")))
        self.magic(f"%context pin {run}", fails=None)  # it may have been erased

    def compact(self):
        self.magic(self.dice.choice(["%compact", "%compact --full", "%compact --micro"]))

    def start_a_new_session(self):
        self.magic("%context new")
        self.run_planted()

    def restart(self):
        self.open(self.dice.choice(EDITORS) if self.notebook.front_end.has_file else Colab)

    def run_headless(self):
        if self.notebook.front_end.has_file:
            self.prompt()
            self.notebook.open(Nbclient, **self.settings).run_all()
            for cell in self.notebook.cells:
                if cell.source.startswith("%%agent"):
                    cell.outputs = []
        self.restart()

    def derive(self):
        """From a private cell's variable if there is one, or from what was derived before."""
        cell = self.dice.choice(
            [x for x in self.private if "\ntext_" in f"\n{x.source}"] or self.planted[-1:]
        )
        old, new = re.search(r"text_\d", cell.source)[0], f"made_{len(self.derived)}"
        if self.derived and self.dice.random() < 0.3:
            old = f"made_{len(self.derived) - 1}"
        source = self.dice.choice(WAYS_TO_DERIVE).format(old=old, new=new)
        self.derived.append(self.notebook.insert(source))
        self.notebook.run(self.derived[-1])
        self.magic("%whos")
        self.ask(call("inspect_variable", {"name": new}), call("rebuild_code", {"name": new}))

    def show(self, cells=None):
        """Display a value in an open cell. If it is private, it is never allowed to be sent."""
        if self.settings["approval"] == "auto":
            return
        cell = self.dice.choice([x for x in cells or self.private if "\ntext_" in f"\n{x.source}"])
        name = re.search(r"text_\d", cell.source)[0]
        source = self.dice.choice(WAYS_TO_SHOW).format(name)
        assert marked_in(self.notebook.enter(source).text)
        self.notebook.save()
        refuses = cell in self.private and self.dice.random() < 0.5
        self.ask(self.tool(), self.tool(), answers=["n"] if refuses else None)

    def merge(self):
        lower = self.dice.choice(self.private)
        place = self.notebook.cells.index(lower)
        merged = self.notebook.merge(self.notebook.insert(f"above = {place}", at=place), lower)
        for cells in self.planted, self.private:
            cells[cells.index(lower)] = merged
        self.words[merged] = self.words.pop(lower)
        self.go_on_with(merged)

    def split(self):
        lower = self.dice.choice(self.private)
        lines = lower.source.split("\n")
        if line := next((n for n, x in enumerate(lines) if x.startswith("text_")), 0):
            upper = self.notebook.split(lower, line)
            self.planted.insert(self.planted.index(lower), upper)
            self.private.append(upper)
            self.words[upper] = self.words[lower]
            self.go_on_with(lower)

    def paste(self):
        lines = self.dice.choice(self.private).source.split("\n")
        if line := next((x for x in lines if x.startswith(("text_", "print("))), ""):
            self.go_on_with(self.notebook.insert(f"pasted = 1\n{line}"))

    def go_on_with(self, cell):
        """The kernel may learn of the cell from its run, from the file, or after a restart."""
        self.dice.choice([lambda: self.notebook.run(cell), self.notebook.save, self.restart])()
        self.use_tools()

    def hide(self):
        candidates = [cell for cell in self.planted if cell not in self.private]
        if len(candidates) == 1:  # one stays open, to show that not everything is erased
            return
        cell = self.dice.choice(candidates)
        self.show([cell])
        self.check()  # what has been sent so far may hold its words
        if self.notebook.front_end.has_file and self.dice.random() < 0.5:
            self.notebook.hide_by_tag(cell)
        else:
            self.notebook.hide_by_line(cell)
        self.ask(self.tool())
        self.check(just_hidden=cell)
        self.private.append(cell)
        self.show()

    # The properties.

    def check(self, just_hidden=None):
        requests = self.api.requests[self.checked :]
        self.checked += len(requests)
        places = [(f"a request for {x.source}", json.dumps(x.body)) for x in requests]
        for place, text in [*places, ("a file", self.stored())]:
            cells = list(self.private)
            # Notes on the turn before may have been on their way when the cell became private.
            if just_hidden and place != "a request for notes":
                cells.append(just_hidden)
            leaked = [word for cell in cells for word in self.words[cell] if word in text]
            assert not leaked, f"{leaked} in {place}"

    def check_that_open_cells_are_kept(self):
        for cell in self.planted:
            if cell not in self.private:
                *_, printed = words = self.words_of(cell)
                self.ask(call("search_history", {"query": f"row {printed}"}))
                assert f"row {printed} ends" in json.dumps(last(self.api, "agent").results)
                assert set(words) <= set(marked_in(self.stored()))


STEPS = {
    Analyst.use_tools: 12,
    Analyst.raise_through_a_cell: 6,
    Analyst.edit: 6,
    Analyst.derive: 5,
    Analyst.delegate: 4,
    Analyst.compact: 4,
    Analyst.pin: 4,
    Analyst.hide: 4,
    Analyst.insert_above: 4,
    Analyst.restart: 3,
    Analyst.start_a_new_session: 2,
    Analyst.run_headless: 1,
    Analyst.delegate_in_the_background: 1,
}


@pytest.mark.parametrize("seed", SEEDS)
def test_private_words_go_nowhere_and_open_ones_stay(seed, api, stored, new_notebook):
    print(f"seed {seed}")
    api.defaults["agent"] = api.defaults["subagent"] = answer
    api.defaults["notes"] = lambda request: say(f"# Current State\n{echo(request)}")
    api.defaults["compact"] = lambda request: say(f"<summary>{echo(request)}</summary>")
    dice, front_ends = Dice(seed), [*EDITORS, Colab]
    front_end, approval = front_ends[seed % len(front_ends)], "ask" if seed % 3 else "auto"
    analyst = Analyst(dice, api, stored, new_notebook(), front_end, approval)
    analyst.use_tools()
    assert set(marked_in(stored())) == {word for x in analyst.words.values() for word in x}

    reshaping = dice.sample([Analyst.merge, Analyst.split, Analyst.paste, Analyst.derive], 4)
    for _ in range(2):
        for step in dice.steps(STEPS, 3):
            step(analyst)
            analyst.check()
        analyst.hide()
        # Each seed takes all four, two after each cell that it hides.
        for step in reshaping.pop(), reshaping.pop():
            print(step.__name__)
            step(analyst)
            analyst.check()
    analyst.check_that_open_cells_are_kept()
    analyst.check()
