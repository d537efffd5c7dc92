"""A notebook that is edited, saved and run, and what each front end tells the kernel of it.

Every action is printed, so that a failed test shows its steps.
"""

import copy
import uuid
from dataclasses import dataclass, field

import nbformat

from tests.kernels import Kernel


def new_id():
    return uuid.uuid4().hex[:8]


@dataclass(eq=False)
class Cell:
    source: str
    name: str = field(default_factory=new_id)  # for the test alone, so it never changes
    id: str = field(default_factory=new_id)  # in the file
    tags: list = field(default_factory=list)
    outputs: list = field(default_factory=list)
    count: int | None = None

    def as_saved(self):
        return nbformat.v4.new_code_cell(
            self.source,
            id=self.id,
            metadata={"tags": self.tags},
            outputs=self.outputs,
            execution_count=self.count,
        )


class FrontEnd:
    """One is made each time that a notebook is opened."""

    has_file = True

    def __init__(self, notebook):
        self.notebook = notebook

    def start(self, environment):
        return Kernel(self.notebook.path, environment | {"JPY_SESSION_NAME": ""})


class JupyterLab(FrontEnd):
    """It sends the file's ids, which are random and stable."""

    def start(self, environment):
        return Kernel(self.notebook.path, environment)

    def metadata(self, cell, deleted):
        return {"cellId": cell.id, "tags": cell.tags, "deletedCells": [x.id for x in deleted]}


class Stripped(JupyterLab):
    """JupyterLab, on a file that has been through nbstripout."""

    def __init__(self, notebook):
        super().__init__(notebook)
        notebook.strip()


class VSCode(FrontEnd):
    """It numbers the cells on opening, and sends neither their tags nor the file's ids."""

    def __init__(self, notebook):
        super().__init__(notebook)
        self._handles = {cell: n for n, cell in enumerate(notebook.cells)}

    def start(self, environment):
        kernel = super().start(environment)
        kernel.value(f"globals().update(__vsc_ipynb_file__={str(self.notebook.path)!r})")
        return kernel

    def metadata(self, cell, deleted):
        handle = str(self._handles.setdefault(cell, len(self._handles)))
        fragment = f"{'WXY'[len(handle) - 1]}{handle}sZmlsZQ%3D%3D"
        return {"cellId": f"vscode-notebook-cell:{self.notebook.path}#{fragment}"}


class Colab(FrontEnd):
    """Its ids are stable, but the notebook is not on the kernel's disk."""

    has_file = False

    def start(self, environment):
        return super().start(environment | {"CTX_KERNEL_NOTEBOOK": "none"})

    def metadata(self, cell, deleted):
        return {"colab": {"cell_id": cell.id}}


class Nbclient(FrontEnd):
    """It sends nothing but code. Use it with `run_all` alone."""

    def metadata(self, cell, deleted):
        return {}


EDITORS = [JupyterLab, Stripped, VSCode]


class Notebook:
    def __init__(self, path, environment, cells):
        self.path, self.environment, self.cells = path, environment, cells
        self.front_end = self.kernel = None
        self._deleted, self._count = [], 0

    def open(self, front_end, **settings):
        """Save, and start a new kernel. Keywords are settings."""
        self.close()
        self._log(f"open in {front_end.__name__}")
        self.front_end = front_end(self)
        self.save()
        chosen = {f"CTX_KERNEL_{name.upper()}": str(value) for name, value in settings.items()}
        self.kernel = self.front_end.start(self.environment | chosen)
        self._deleted, self._count = [], 0
        return self

    def close(self):
        if self.kernel:
            self.save()
            self.kernel.kill()
            self.kernel = None

    def save(self):
        if self.front_end.has_file:
            self._log("save")
            saved = nbformat.v4.new_notebook(cells=[cell.as_saved() for cell in self.cells])
            # In one move, since the kernel may be reading it.
            draft = self.path.with_suffix(".draft")
            nbformat.write(saved, draft)
            draft.replace(self.path)

    def insert(self, source, at=None):
        self.cells.insert(len(self.cells) if at is None else at, cell := Cell(source))
        self._log("insert", cell)
        return cell

    def move(self, cell, to):
        self._log(f"move to {to}", cell)
        self.cells.remove(cell)
        self.cells.insert(to, cell)

    def delete(self, cell):
        self._log("delete", cell)
        self.cells.remove(cell)
        self._deleted.append(cell)

    def merge(self, upper, lower):
        """As Shift+M does: a new cell, with the upper one's tags and no outputs."""
        merged = self.insert(f"{upper.source}\n\n{lower.source}", self.cells.index(upper))
        merged.tags = list(upper.tags)
        self.delete(upper)
        self.delete(lower)
        return merged

    def split(self, cell, line):
        """The lower half keeps the id and the outputs. Return the upper half."""
        lines = cell.source.split("\n")
        cell.source = "\n".join(lines[line:])
        upper = self.insert("\n".join(lines[:line]), self.cells.index(cell))
        upper.tags = list(cell.tags)
        return upper

    def run(self, cell, **options):
        self._log("run", cell)
        metadata, self._deleted = self.front_end.metadata(cell, self._deleted), []
        ran = self.kernel.run(cell.source, id=cell.id, metadata=metadata, **options)
        self._count += 1
        cell.outputs, cell.count = ran.outputs, self._count
        return ran

    def run_all(self):
        return [self.run(cell) for cell in self.cells]

    def enter(self, source, **options):
        """Run a new last cell."""
        return self.run(self.insert(source), **options)

    def hide_by_line(self, cell):
        cell.source = f"# ctx: private\n{cell.source}"
        self.run(cell)

    def hide_by_tag(self, cell):
        self._log("tag as private", cell)
        cell.tags.append("ctx-private")
        self.save()

    def strip(self):
        """As nbstripout does."""
        for number, cell in enumerate(self.cells):
            cell.id, cell.outputs, cell.count = str(number), [], None

    def move_to(self, path):
        self.close()
        self._log(f"move to {path}")
        path.parent.mkdir(exist_ok=True)
        self.path = self.path.rename(path)

    def copy_to(self, other):
        self.close()
        self._log(f"copy to {other.path}")
        other.path.write_bytes(self.path.read_bytes())
        other.cells = copy.deepcopy(self.cells)

    def _log(self, action, cell=None):
        which = f" [{self.cells.index(cell)}] {cell.source!r}" if cell else ""
        print(f"  {self.path.name}: {action}{which}")
