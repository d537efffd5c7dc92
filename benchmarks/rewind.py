"""What it costs to be able to rewind a step: python -m benchmarks.rewind [KISHU_PYTHON]

KISHU_PYTHON is the interpreter of an environment that has kishu, ipykernel, nbclient and pandas.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat

from ctx_kernel.kernel.snapshots.stack import Snapshots

TABLE = "import numpy as np, pandas as pd\ndf = pd.DataFrame(np.random.rand(6_250_000, 10))"
STEPS = {"reads it": "df[3].iloc[0]", "sets a value": "df.loc[len(df) - 1, 3] = np.random.rand()"}
REPEATS = 5


def ours() -> None:

    for name, code in STEPS.items():
        namespace: dict = {}
        exec(TABLE, namespace)
        history = Snapshots(namespace, namespace.copy, lambda: 1024)
        plain, watched = [], []
        for _ in range(REPEATS):
            began = time.process_time()
            exec(code, namespace)
            plain.append(time.process_time() - began)
        for _ in range(REPEATS):
            began = time.process_time()
            with history.watching(code):
                exec(code, namespace)
            watched.append(time.process_time() - began)
        added = statistics.median(watched) - statistics.median(plain)
        print(
            f"ctx-kernel, a step that {name}: +{added * 1000:.0f} ms (at worst "
            f"{max(watched) * 1000:.0f}), holding {history.size / REPEATS / 1e6:.0f} MB"
        )


def kishu(python: str) -> None:
    """Each cell runs in a real kernel, which reports its own processor time at the next."""
    start = (  # with no Jupyter server, it has to be told where it is
        "from kishu import init_kishu; from kishu.jupyter.runtime import JupyterRuntimeEnv as env\n"
        "env.enclosing_kernel_id = staticmethod(lambda: 'timed'); init_kishu('timed.ipynb')"
    )
    clock = "import time as _t; print(_t.process_time())"
    steps = [code for code in STEPS.values() for _ in range(2)]
    sources = [start, TABLE, *(f"{clock}; {code};" for code in steps), clock]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "timed.ipynb")
        cells = list(map(nbformat.v4.new_code_cell, sources))
        nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
        execute = [str(Path(python).with_name("jupyter-execute")), "--inplace", path.name]
        environment = {"HOME": folder, "PATH": str(Path(python).parent), "KISHU_PATH_ROOT": folder}
        subprocess.run(execute, cwd=folder, env=environment, check=True)
        clocks = [float(x.outputs[0].text.split()[0]) for x in nbformat.read(path, 4).cells[2:]]
        stored = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    for number, name in enumerate(STEPS):
        seconds = (clocks[2 * number + 2] - clocks[2 * number]) / 2
        print(f"Kishu, a step that {name}: +{seconds * 1000:,.0f} ms")
    print(f"Kishu has {stored / 1e6:,.0f} MB on disk after {len(sources)} cells")


if __name__ == "__main__":
    ours()
    if sys.argv[1:]:
        kishu(sys.argv[1])
