"""A rewind puts back the files that steps changed, and names what they wrote to databases."""

import gzip

import pytest

from tests.standin import say

SETUP = """import os, shutil, sqlite3, duckdb, numpy as np, pandas as pd, polars as pl
from pathlib import Path
df = pd.DataFrame({'k': [1, 2], 'a': [3, 4]})"""
WRITES = [
    "df.to_csv('old.csv'); df.to_json('new.json'); np.save('new.npy', df.a)",
    "with open('log.txt', 'a') as file:\n    file.write('more')",
    "os.rename('from.txt', 'to.txt'); Path('run.sh').unlink(); shutil.rmtree('tree')",
    "df.to_parquet('old.parquet'); pl.from_pandas(df).write_csv('polars.csv')",
    "duckdb.sql(\"copy df to 'duck.csv'\"); df.to_parquet('parts', partition_cols=['k'])",
    "df.to_parquet('dataset', partition_cols=['k']); os.rename('moved', 'elsewhere')",
    "Path('old.csv').write_text('again'); 1 / 0",
]
FILES = "old.csv log.txt from.txt to.txt run.sh tree/a/b.txt old.parquet polars.csv duck.csv"


def files_in(project):
    found = (x for x in project.rglob("*") if x.is_file() and ".ctx" not in x.parts)
    return {str(x.relative_to(project)): (x.read_bytes(), x.stat().st_mode) for x in found}


def test_whatever_wrote_a_file_it_comes_back(kernel, turn, project):
    for name in [*FILES.split(), "dataset/k=0/old.parquet", "moved/c.txt"]:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(b"\xef\xbb\xbf%b\r\n" % name.encode())
    (project / "run.sh").chmod(0o750)
    kernel.run(SETUP)
    before = files_in(project)
    assert turn(kernel, *WRITES).text.count("Error:") == 1
    after = files_in(project)

    assert "Not restored" not in kernel.run("%rewind").text
    assert files_in(project) == before
    kernel.run("%rewind --undo")
    assert files_in(project) == after

    (project / "log.txt").write_text("mine")
    assert "log.txt" in kernel.run("%rewind", id="again", fails=True).error
    assert (project / "log.txt").read_text() == "mine"


def test_a_file_that_cannot_come_back_is_named(start, turn, project):
    kernel = start(snapshot_mb=1)
    (project / "large.bin").write_bytes(bytes(2 << 20))
    (project / "shell.txt").write_text("old")
    by_shell = "import os; os.system('echo new > ' + 'shell.txt')"
    turn(kernel, "open('large.bin', 'w').close()", by_shell)
    text = kernel.run("%rewind").text
    assert "Not restored: large.bin" in text and "Not restored: shell.txt" in text

    turn(kernel, "open('made.bin', 'wb').write(bytes(2 << 20))", id="makes")
    text = kernel.run("%rewind", id="again").text
    assert not (project / "made.bin").exists() and "back, except made.bin" in text


def test_files_over_the_cap_are_moved_back(start, turn, project):
    kernel = start(snapshot_mb=1)
    for name in "ab":
        (project / name).write_text(name * (2 << 20))
    kernel.run(SETUP)
    before = files_in(project)
    turn(kernel, "os.renames('b', 'old/b'); shutil.move('a', 'b')", "Path('a').write_text('new')")
    after = files_in(project)
    text = kernel.run("%rewind").text
    assert files_in(project) == before and "Not restored" not in text and "except" not in text
    kernel.run("%rewind --undo")
    assert files_in(project) == after


def test_the_archive_of_a_file_that_cannot_come_back_is_kept(start, turn, project):
    kernel = start(snapshot_mb=1)
    (project / "raw").write_bytes(data := bytes(2 << 20))
    packs = "with gzip.open('raw.gz', 'wb') as file: file.write(open('raw', 'rb').read())"
    turn(kernel, "import gzip, os", packs, "os.remove('raw')")
    assert "Not restored: raw.gz" in kernel.run("%rewind").text
    assert gzip.decompress((project / "raw.gz").read_bytes()) == data


@pytest.mark.parametrize(
    "step",
    [
        "os.symlink('january', 'newest')",
        "os.remove('latest'); os.symlink('parts', 'latest')",
        "Path('parts/linked.csv').write_text('through')",
        "Path('x').write_text('over'); os.replace('x', 'parts/linked.csv')",
        "df.to_parquet('parts', partition_cols=['k'])",
        "df.to_parquet('latest', partition_cols=['k'])",
        "os.rename('january', 'b'); Path('b/a.csv').write_text('newer')",
    ],
)
def test_links_and_renamed_folders_come_back_as_they_were(kernel, turn, project, step):
    for folder in ("january", "parts"):
        (project / folder).mkdir()
    (project / "january/a.csv").write_text("old")
    (project / "latest").symlink_to("january")
    (project / "parts/linked.csv").symlink_to("../january/a.csv")
    kernel.run(SETUP)

    def disk():
        return files_in(project), {x: x.readlink() for x in project.rglob("*") if x.is_symlink()}

    before = disk()
    turn(kernel, step)
    after = disk()
    assert "Not restored" not in kernel.run("%rewind").text and disk() == before != after
    kernel.run("%rewind --undo")
    assert disk() == after


def test_a_database_write_is_named_and_stays_known_and_a_read_is_not(kernel, api, turn, sent):
    kernel.run(f"{SETUP}\ncon = sqlite3.connect('shop.db')\ncur = con.cursor()")
    kernel.run("df.to_sql('orders', con)\nduck = duckdb.connect()")
    kernel.run("import sqlalchemy\nengine = sqlalchemy.create_engine('sqlite:///shop.db')")
    reads = [f"{x}.execute('select 1').fetchall()" for x in ("con", "cur", "duck")]
    answer = turn(kernel, *reads, "pd.read_sql('orders', engine)", id="reads")
    assert "Not restored" not in kernel.run("%rewind").text + answer.text

    answer = turn(kernel, "con.execute('delete from orders'); con.commit()", id="writes")
    for text in (kernel.run("%rewind", id="again").text, answer.text):
        assert "Not restored" not in text and "in the database: orders: 2 rows deleted" in text
        assert "were undone" not in text
    sent(kernel), sent(kernel, "And now?")
    api.defaults["compact"] = say("<summary>Nothing much.</summary>")
    kernel.run("%compact")
    assert "taken back: orders: 2 rows deleted" in sent(kernel, "Where are they?").text
