"""A report and a script, after a definition has changed, with the session or in a clone."""

import runpy
import shutil

import pytest
from bs4 import BeautifulSoup

from tests.definitions.people import LOAD

COUNT = "print(senior(df).sum())"


@pytest.fixture
def kernel(start):
    (kernel := start()).run(LOAD)
    kernel.run("%context rules define senior(df) = age >= 55")
    return kernel


@pytest.fixture
def exports(kernel, project, cli):
    """Export with the session, and then without it."""

    def exports(name):
        kernel.save()
        kernel.kill()
        for _ in range(2):
            cli("export", "analysis.ipynb", "-o", name)
            yield project / name
            (project / name).unlink()
            shutil.rmtree(project / ".ctx", ignore_errors=True)

    return exports


def test_a_report_warns_beside_just_the_results_of_an_earlier_version(kernel, exports):
    kernel.run("%context rules define bill(df) = pay[senior].sum()")
    kernel.run("old = df[senior(df)]")
    kernel.run("df[senior(df)].assign(direct=1)")
    kernel.run("print('built', bill(df))")
    kernel.run("print('apart', df.pay.sum())")
    again = kernel.run("print('again', senior(df).sum())")
    kernel.run("%context rules define senior = age >= 60")
    kernel.run("print('through', len(old))")
    kernel.run("print('later', senior(df).sum())")
    del kernel.cells[again.id]  # The saved cells are numbered by their place.
    kernel.run(again.source, id=again.id)
    for file in exports("report.html"):
        warnings = BeautifulSoup(file.read_text(), "html.parser").select(".results .warning")
        marked = [x.find_next("figure").get_text() for x in warnings]
        assert len(marked) == 3, marked
        assert all(x in y for x, y in zip(["direct", "built", "through"], marked, strict=True))


def test_a_script_follows_going_back_and_dropping(kernel, exports, capsys):
    kernel.run("%context rules share senior")
    for line in ("define senior = age >= 60", "back senior", "back senior", "drop senior"):
        kernel.run(f"%context rules {line}")
        kernel.run("%context rules")
        kernel.run(COUNT)
    for file in exports("plain.py"):
        runpy.run_path(str(file))
        assert capsys.readouterr().out.split() == ["2", "4", "2", "4"]


def test_a_script_does_not_guess_at_a_version_that_the_notebook_lacks(kernel, project, cli):
    kernel.run("%context rules define senior = age >= 60", id="gone")
    del kernel.cells["gone"]
    kernel.run("%context rules back senior")
    kernel.save()
    kernel.kill()
    shutil.rmtree(project / ".ctx")
    assert "back senior" in cli("export", "analysis.ipynb", "-o", "plain.py", fails=True)


def test_a_script_may_annotate_a_definition_ahead_of_its_imports(kernel, exports, capsys):
    kernel.run("import numbers", id="gone")
    del kernel.cells["gone"]
    kernel.run("%context rules define top(df) = def top(df) -> numbers.Real: return df.age.max()")
    kernel.run("print(top(df))")
    for file in exports("plain.py"):
        runpy.run_path(str(file))
        assert capsys.readouterr().out.split() == ["70"]
