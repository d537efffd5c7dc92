"""Real clones of one repository, whose `%memory` lines run in this process."""

import os
import subprocess
import uuid

from ctx_kernel.frontend.memory.commands import CommandContext, memory
from ctx_kernel.frontend.memory.line import arguments_of
from ctx_kernel.frontend.sidebar.memory_actions import MemoryActions
from memdir import MemoryDir


def git(folder, *arguments, check=True):
    environment = {"PATH": os.environ["PATH"], "GIT_EDITOR": "true", "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", f"user.name={folder.name}", "-c", "user.email=a@example.com"]
    return subprocess.run(
        [*command, *map(str, arguments)],
        cwd=folder,
        env=environment,
        check=check,
        capture_output=True,
        text=True,
    ).stdout


def team(folder, size):
    git(folder, "init", "-q", "--bare", "-b", "main", "origin")
    first = Colleague(folder, "analyst-0")
    git(first.root, "commit", "--allow-empty", "-m", "Start")
    git(first.root, "push", "origin", "HEAD:main")
    return [first, *(Colleague(folder, f"analyst-{number}") for number in range(1, size))]


class Colleague:
    def __init__(self, folder, name, *options):
        git(folder, "clone", *options, (folder / "origin").as_uri(), name)
        self.root = folder / name
        self.store = MemoryDir(self.root / "agent-memory", author=name)
        self.tab = MemoryActions(self.store, self.root)
        self.restart()

    def restart(self):
        self._said = {}

    def run(self, line, cell=None):
        context = CommandContext(
            self.store,
            None,
            lambda m: f"Open {m.id}",
            cell=cell or uuid.uuid4().hex,
            said=self._said,
        )
        return memory.main(arguments_of(line), obj=context, standalone_mode=False)

    def texts(self):
        return sorted(each.body for each in self.store.memories())

    def commit(self):
        git(self.root, "add", "-A")
        git(self.root, "commit", "--allow-empty", "-m", "Work")

    def pull(self, how="--no-rebase"):
        """Returns the files that git could not merge."""
        self.commit()
        git(self.root, "pull", how, "origin", "main", check=False)
        return self.unmerged()

    def unmerged(self):
        return git(self.root, "diff", "--name-only", "--diff-filter=U").split()

    def push(self):
        assert self.pull() == []
        git(self.root, "push", "origin", "HEAD:main")
