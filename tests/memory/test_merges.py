"""Three clones work at random. The oracle reads the topic files with a regular expression."""

import itertools
import random
import re
from contextlib import ExitStack

import pytest

from tests.ladder.desk import Desk
from tests.memory.colleagues import git, team
from tests.standin import say

STEPS = 50
FACT = re.compile(r"unit\d+x")  # each is used once, so an old text is known wherever it shows


def topic_files(colleague):
    return sorted(set(colleague.store.path.glob("*.md")) - {colleague.store.path / "MEMORY.md"})


def facts_on_disk(colleague):
    return {fact for path in topic_files(colleague) for fact in FACT.findall(path.read_text())}


class Week:
    def __init__(self, seed, desks):
        self.chance, self.desks, self.numbers = random.Random(seed), desks, itertools.count(100)
        self.done = set()

    def cell(self, colleague, line):
        """The notebook is a file for each cell, so that it merges without conflict."""
        path = colleague.root / f"{next(self.numbers)}.cell"
        path.write_text(line)
        if "add `--again`" in colleague.run(line, path.stem):  # a merge had kept what it forgets
            path.write_text(f"{line} --again")
            colleague.run(path.read_text(), path.stem)

    def pick(self, colleague):
        """By column, since the files' names end at random."""
        memories = sorted(colleague.store.memories(), key=lambda memory: memory.body)
        return self.chance.choice(memories) if memories else None

    def add(self, colleague):
        number = next(self.numbers)
        text = f"Col{number} is in unit{number}x."
        self.cell(colleague, f"add {text}")
        assert text in colleague.texts()

    def edit(self, colleague):
        if memory := self.pick(colleague):
            text = FACT.sub(f"unit{next(self.numbers)}x", memory.body)
            if self.chance.random() < 0.5:
                self.cell(colleague, f"edit {memory.name} {text}")
            else:
                memory.path.write_text(memory.source.replace(f"\n{memory.body}", f"\n{text}"))
            assert text in colleague.texts()

    def forget(self, colleague):
        if memory := self.pick(colleague):
            if self.chance.random() < 0.5:
                self.cell(colleague, f"forget {memory.id}")
            else:
                memory.path.unlink()
            assert memory.body not in colleague.texts()

    def run_all(self, colleague):
        if self.chance.random() < 0.5:
            colleague.restart()
        colleague.commit()
        for path in sorted(colleague.root.glob("*.cell")):
            colleague.run(path.read_text(), path.stem)
        assert git(colleague.root, "status", "--porcelain") == ""

    def merge(self, colleague):
        how = self.chance.choice(["--rebase", "--no-rebase"])
        unmerged = colleague.pull(how)
        while unmerged:
            self.done.add("conflict")
            assert self.ask(colleague).count("Unsettled") >= len(unmerged)
            assert any("Unsettled" in line for line in self.desks[colleague].user.lines)
            for file in unmerged:
                memory = colleague.store.get(file.removeprefix("agent-memory/"))
                if memory.versions:
                    colleague.store.update(memory.file, self.chance.choice(memory.versions))
                elif self.chance.random() < 0.5:
                    colleague.store.forget(memory.file)
            colleague.commit()
            git(colleague.root, "rebase", "--continue", check=False)
            unmerged = colleague.unmerged()
        assert "Unsettled" not in self.ask(colleague)
        assert git(colleague.root, "status", "--porcelain") == ""
        git(colleague.root, "push", "origin", "HEAD:main")

    def ask(self, colleague):
        """One conversation lasts the whole week, with all that was recalled into it."""
        columns = " ".join(memory.body.split()[0] for memory in colleague.store.memories())
        text = self.desks[colleague].ask(f"Describe {columns}", say("Done.")).text
        assert set(FACT.findall(text)) == facts_on_disk(colleague)
        if "<memory id" in text:
            self.done.add("recall")
        return text


@pytest.mark.parametrize("seed", [1, 2])
def test_after_each_merge_the_model_is_given_what_the_topic_files_say(api, tmp_path, seed):
    api.defaults["recall"] = say("No list, so the best matches are recalled.")
    colleagues = team(tmp_path, 3)
    with ExitStack() as stack:
        desks = {
            each: stack.enter_context(Desk(api, each.root, memory_learning="off"))
            for each in colleagues
        }
        week = Week(seed, desks)
        actions = [week.add, week.edit, week.forget, week.run_all, week.merge]
        week.add(colleagues[0])
        for colleague in colleagues:
            week.merge(colleague)
        for action in week.chance.choices(actions, [3, 5, 1, 2, 5], k=STEPS):
            action(week.chance.choice(colleagues))
        for colleague in colleagues * 2:
            week.merge(colleague)
            week.run_all(colleague)
    assert colleagues[0].texts() == colleagues[1].texts() == colleagues[2].texts()
    assert week.done == {"conflict", "recall"}
