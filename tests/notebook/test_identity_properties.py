"""However cells and notebooks are shuffled, each keeps its own history and gets no other's."""

import copy
import json
import re
from dataclasses import dataclass, field

import pytest

from tests.notebook.front_ends import EDITORS, Colab, Nbclient, Notebook
from tests.notebook.seeded import SEEDS, Dice, marked_in
from tests.standin import say
from tests.subagents.helpers import last

# Every notebook has these two, at the same places.
BOILERPLATE = "from uuid import uuid4 as stamp"
COMMON_PROMPT = "%%agent\nSummarise the data."
# A cell prints a new stamp each time, which tells whose run the model is shown.
STAMP = re.compile(r"stamped ([-0-9a-f]{36})")


@dataclass
class History:
    """What the test knows to have happened in one notebook."""

    words: set = field(default_factory=set)  # all that may be sent from it
    answers: dict = field(default_factory=dict)  # by the prompt's source
    stamps: dict = field(default_factory=dict)  # by the cell's name, oldest first
    runs: dict = field(default_factory=dict)  # the name of each run's cell


def results_in(request):
    blocks = (block for message in request.seen for block in message["content"])
    return [json.dumps(block["content"]) for block in blocks if block["type"] == "tool_result"]


class Analyst:
    notebook: Notebook

    def __init__(self, dice, api, new_notebook, front_end):
        self.dice, self.api, self.new_notebook = dice, api, new_notebook
        self.in_colab = front_end is Colab
        self.histories, self.old_names = {}, []
        self.twins = set()  # they share lines, so making one private reaches into the other
        self.begin(self.new_name(), front_end)

    @property
    def history(self):
        return self.histories[self.notebook]

    def word(self):
        self.history.words.add(word := self.dice.word())
        return word

    def new_name(self):
        return f"notebook-{self.dice.randrange(10**6)}.ipynb"

    def source(self):
        name = self.word()
        return f"{name} = '{self.word()} {self.word()}'\nprint({name}, 'stamped', stamp())"

    def open_cells(self):
        return [x for x in self.notebook.cells if "stamp()" in x.source and not self.is_private(x)]

    def is_private(self, cell):
        return bool(cell.tags) or "ctx: private" in cell.source

    def place(self):
        return self.dice.randrange(1, len(self.notebook.cells))  # below the import

    def begin(self, name, front_end=None):
        self.notebook = self.new_notebook(BOILERPLATE, name=name)
        self.histories[self.notebook] = History()
        for source in (self.source(), self.source(), self.source(), COMMON_PROMPT):
            self.notebook.insert(source)
        self.reopen(front_end)

    def prompt(self):
        return self.notebook.insert(f"%%agent\nWhat of {self.word()}?")

    def run(self, cell):
        history = self.history
        if not cell.source.startswith("%%agent"):
            stamps = STAMP.findall(self.notebook.run(cell).text)
            history.stamps.setdefault(cell.name, []).extend(stamps)
        elif cell.source in history.answers:
            before = len(self.api.requests)
            assert history.answers[cell.source] in self.notebook.run(cell).text
            assert len(self.api.requests) == before, "an answered cell paid again"
        else:
            self.api.script(say(f"It is {(answer := self.word())}."))
            assert answer in self.notebook.run(cell).text, "it replayed another cell's answer"
            self.check(last(self.api, "agent"))
            history.answers[cell.source] = answer

    def reopen(self, front_end=None):
        """Restart and Run All, with a new prompt at the end."""
        front_end = front_end or self.dice.choice(
            [Colab] if self.in_colab else [*EDITORS, Nbclient]
        )
        self.prompt()
        # Unless it is told the path, a headless kernel refuses to choose between copies.
        settings = {"notebook": self.notebook.path} if front_end is Nbclient else {}
        self.notebook.open(front_end, **settings)
        for cell in self.notebook.cells:
            self.run(cell)

    def change_cells(self):
        if isinstance(self.notebook.front_end, Nbclient):
            self.reopen(self.dice.choice(EDITORS))
        for step in self.dice.steps(CELL_STEPS, 3):
            step(self)
            if self.dice.random() < 0.5:
                self.notebook.save()
        self.run(self.prompt())

    # The steps on cells.

    def insert(self):
        self.run(self.notebook.insert(self.source(), at=self.place()))

    def move(self):
        self.notebook.move(self.dice.choice(self.notebook.cells[1:]), self.place())

    def rerun(self):
        self.run(self.dice.choice(self.open_cells()))

    def edit(self, cell=None):
        cell = cell or self.dice.choice(self.open_cells())
        cell.source = cell.source.replace(marked_in(cell.source)[-1], self.word())
        self.run(cell)

    def duplicate(self):
        """The copy is then edited, since after a renumbering nobody could tell twins apart."""
        original = self.dice.choice(self.open_cells())
        self.run(twin := self.notebook.insert(original.source, at=self.place()))
        self.edit(twin)
        self.twins |= {original.name, twin.name}

    def clear_output(self):
        self.dice.choice(self.notebook.cells).outputs = []

    def hide(self):
        cell = self.dice.choice(self.open_cells())
        if cell.name in self.twins or len(self.open_cells()) == 1:
            return
        if self.in_colab or self.dice.random() < 0.5:
            self.notebook.hide_by_line(cell)
        else:
            self.notebook.hide_by_tag(cell)

    # The steps on notebooks.

    def rename(self):
        self.move_to(self.notebook.path.with_name(self.new_name()))

    def move_into_a_subfolder(self):
        self.move_to(self.notebook.path.parent / "archive" / self.new_name())

    def move_to(self, path):
        self.old_names.append(self.notebook.path)
        self.notebook.move_to(path)
        self.reopen()

    def copy(self):
        duplicate = self.new_notebook(name=self.notebook.path.with_name(self.new_name()))
        self.notebook.copy_to(duplicate)
        self.histories[duplicate] = copy.deepcopy(self.history)
        self.notebook = duplicate
        self.reopen()

    def begin_another(self):
        self.notebook.close()
        self.begin(self.old_names.pop() if self.old_names else self.new_name())

    def delete_and_reuse_the_name(self):
        self.notebook.close()
        self.notebook.path.unlink()
        del self.histories[self.notebook]
        self.begin(self.notebook.path)

    def return_to_any(self):
        self.notebook.close()
        self.notebook = self.dice.choice(list(self.histories))
        self.reopen()

    # The properties.

    def check(self, request):
        history, text = self.history, request.text
        own = re.sub(r"(?s)<finding>.*?</finding>", "", text)  # Findings are meant to cross.
        assert not set(marked_in(own)) - history.words, "another notebook's history was sent"
        for prompt, answer in history.answers.items():
            assert prompt.removeprefix("%%agent\n") in text and answer in text, "a turn was lost"
        for cell in self.notebook.cells:
            stamps = history.stamps.get(cell.name, [])
            if self.is_private(cell):
                assert not any(stamp in text for stamp in stamps), "a private run was sent"
            elif stamps:
                assert stamps[-1] in text, f"the run of {cell.source!r} was lost"
        self.check_replacements(request)

    def check_replacements(self, request):
        history = self.history
        owners = {stamp: name for name, stamps in history.stamps.items() for stamp in stamps}
        for result in results_in(request):
            run, stamp = re.search(r"run-\d+", result), STAMP.search(result)
            if not (run and stamp) or run[0] in history.runs:
                continue
            assert stamp[1] in owners, "another notebook's run was sent"
            owner = owners[stamp[1]]
            if replaced := re.search(r"replaces (run-\d+)", result):
                # A run that was replaced before the next prompt has never been shown.
                assert history.runs.get(replaced[1], owner) == owner, f"another cell's: {result}"
            else:
                assert owner not in history.runs.values(), f"it replaces nothing: {result}"
            history.runs[run[0]] = owner
        assert history.runs, "no run was recognised, so nothing was checked"


CELL_STEPS = {
    Analyst.insert: 3,
    Analyst.move: 3,
    Analyst.edit: 2,
    Analyst.hide: 2,
    Analyst.rerun: 1,
    Analyst.duplicate: 1,
    Analyst.clear_output: 1,
}
STEPS_WITHOUT_FILES = {Analyst.begin_another: 2, Analyst.return_to_any: 2}
STEPS = STEPS_WITHOUT_FILES | {
    Analyst.rename: 2,
    Analyst.copy: 2,
    Analyst.move_into_a_subfolder: 1,
    Analyst.delete_and_reuse_the_name: 1,
}


@pytest.mark.parametrize("seed", SEEDS)
def test_history_is_never_lost_and_never_crosses(seed, api, new_notebook):
    print(f"seed {seed}")
    dice, front_ends = Dice(seed), [*EDITORS, Colab]
    analyst = Analyst(dice, api, new_notebook, front_ends[seed % len(front_ends)])
    for step in dice.steps(STEPS_WITHOUT_FILES if analyst.in_colab else STEPS, 2):
        analyst.change_cells()
        step(analyst)
    analyst.return_to_any()
