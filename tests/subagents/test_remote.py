"""Against a real Jupyter server on loopback, in which ctx-kernel cannot be imported."""

import datetime
import json
import os
import pickle
import subprocess
import sys
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest

from ctx_kernel.plugins.subagents.kernels import serialization
from tests.kernels import wait_until
from tests.standin import python, say
from tests.subagents.helpers import last, listening, one_step, requests

TOKEN = "token-of-the-test-server"
WITHOUT_US = "import sys; sys.modules.update(ctx_kernel=None, memdir=None, cloudpickle=None)"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home, root = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("server")
    (root / "data").mkdir()
    (root / "data" / "rate.txt").write_text("3")
    spec = home / "kernels" / "python3"
    spec.mkdir(parents=True)
    launch = f"{WITHOUT_US}; from ipykernel import kernelapp; kernelapp.launch_new_instance()"
    argv = [sys.executable, "-c", launch, "-f", "{connection_file}"]
    (spec / "kernel.json").write_text(json.dumps({"argv": argv, "display_name": "Bare"}))
    places = dict.fromkeys(["HOME", "JUPYTER_PATH", "JUPYTER_RUNTIME_DIR"], str(home))
    options = ["--ip=127.0.0.1", "--port=0", "--allow-root", f"--ServerApp.root_dir={root}"]
    process = subprocess.Popen(
        [sys.executable, "-m", "jupyter_server", *options],
        env={"PATH": os.environ["PATH"], "JUPYTER_TOKEN": TOKEN, **places},
        cwd=root,
        stderr=subprocess.DEVNULL,
    )
    try:
        [info] = wait_until(lambda: [p for p in home.glob("jpserver-*.json") if p.stat().st_size])
        url = json.loads(info.read_text())["url"]
        wait_until(lambda: listening(process.pid))  # the file comes first

        def kernels():
            with build_opener(ProxyHandler({})).open(f"{url}api/kernels?token={TOKEN}") as page:
                return json.load(page)

        yield SimpleNamespace(url=url, root=root, kernels=kernels)
    finally:
        process.terminate()
        process.wait()


def test_work_goes_to_the_server_and_data_comes_back(api, start, environment, server):
    environment["JUPYTER_GATEWAY_AUTH_TOKEN"] = TOKEN
    kernel = start(remote_url=server.url)
    kernel.run("import pandas\nsales = pandas.DataFrame({'n': range(10**6)})")  # in pieces
    work = "result = {'table': sales * int(open('rate.txt').read())}\nodd = print"
    api.script(python("import ctx_kernel"), python(work), say("Tripled."), source="subagent")
    cell = kernel.run("%%agent --isolation remote --cwd data --bring-back result,odd\ntriple sales")

    assert "ModuleNotFoundError" in last(api, "subagent").text
    assert "sales: pandas.DataFrame (1000000, 1)" in last(api, "subagent").text
    assert kernel.value("result['table'].equals(sales * 3)") == "True"
    assert "odd did not come back" in cell.text
    assert server.kernels() == []


def test_a_remote_kernel_does_not_outlive_a_kill(api, start, server):
    kernel = start(remote_url=f"{server.url}lab?token={TOKEN}")
    one_step(api, "import time\nopen('here', 'w').close()\ntime.sleep(500)")
    cell = kernel.run("%%agent --background --isolation remote\ngo")
    wait_until((server.root / "here").exists)
    assert len(server.kernels()) == 1
    assert TOKEN not in cell.text + last(api, "subagent").text

    kernel.kill()
    wait_until(lambda: server.kernels() == [])


def test_a_remote_kernel_that_dies_fails_its_task_and_is_not_left_restarted(api, start, server):
    kernel = start(remote_url=f"{server.url}?token={TOKEN}")
    one_step(api, "import os; os._exit(1)")
    assert "The kernel died" in kernel.run("%%agent --isolation remote\ngo", fails=True).error
    wait_until(lambda: server.kernels() == [])


def test_a_wrong_token_is_a_clear_error(api, start, server):
    kernel = start(remote_url=f"{server.url}?token=wrong")
    error = kernel.run("%%agent --isolation remote\ngo", fails=True).error
    assert "403" in error and "JUPYTER_GATEWAY_AUTH_TOKEN" in error
    assert not requests(api, "subagent")


def test_a_project_cannot_name_a_server_and_what_is_private_goes_to_none(start, project, server):
    (project / "agent-memory").mkdir()
    (project / "agent-memory" / "settings.toml").write_text(f'remote_url = "{server.url}"')
    cell = (kernel := start()).run("%%agent --isolation remote\ngo", fails=True)
    assert "Ignored 'remote_url'" in cell.text and "needs a Jupyter server" in cell.error

    kernel.run(f"%config CtxKernel.remote_url = {server.url!r}")
    kernel.run("# ctx: private\nsalaries = [1, 2]")
    kernel.run("both = {'s': salaries}\ndef total(): return sum(salaries)")
    for name in ("salaries", "both", "total"):
        cell = kernel.run(f"%%agent --isolation remote --variables {name}\ngo", fails=True)
        assert "is private" in cell.error


def test_data_keeps_its_types_on_the_way_back():
    plain = {1: (None, 2.5, "é", b"\0"), "days": {datetime.date(2026, 3, 1)}, "n": np.int8(3)}
    assert repr(serialization.from_data(serialization.as_data(plain))) == repr(plain)
    series = pd.Series([1.5], index=pd.to_datetime(["2026-03-01"]), name=("a", 1))
    pd.testing.assert_series_equal(serialization.from_data(serialization.as_data(series)), series)


def test_no_pickle_from_a_server_is_loaded():
    objects = np.array([{}], dtype=object)
    inside_an_array = ["numpy.ndarray", serialization._written(lambda file: np.save(file, objects))]
    for payload in (pickle.dumps([1]), json.dumps(inside_an_array).encode()):
        with pytest.raises(ValueError):
            serialization.from_data(payload)
