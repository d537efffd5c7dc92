"""Reading, writing, editing and finding files."""

import io
import os

from PIL import Image

from tests.standin import call, say

KEY = "sk-ant-api03-" + "q1" * 20  # No digest can hold these letters by chance.
PEM = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKC\nAQEAx7Fh3k\n-----END RSA PRIVATE KEY-----\n"


def read(path, **more):
    return "read_file", {"path": str(path), **more}


def edit(path, old, new, **more):
    return "edit_file", {"path": path, "old": old, "new": new, **more}


def save(path, content):
    return "write_file", {"path": str(path), "content": content}


def test_a_file_is_read_in_pages_without_asking(asking, use, write):
    write("big.csv", "\ufeff" + "".join(f"café {n}\r\n" for n in range(1, 5001)))
    write("empty.txt", "")
    Image.new("RGB", (40, 30)).save(png := io.BytesIO(), "PNG")
    write("Plot.PNG", png.getvalue())
    first, middle, empty, image = use(
        asking,
        read("big.csv"),
        read("big.csv", first_line=4000, lines=2),
        read("empty.txt"),
        read("Plot.PNG"),
    )
    assert "\n1\tcafé 1\n2\tcafé 2\n" in first and "persisted-output" not in first
    assert "4000\tcafé 4000\n4001\tcafé 4001\n[the file goes on" in middle
    assert "first_line=4002" in middle and "empty" in empty and image.images == 1


def test_what_cannot_be_read_says_why(kernel, use, write):
    write("data/t.parquet", b"PAR1\0\0")
    write("a.txt", "one\n")
    results = use(
        kernel,
        read("nothing.txt"),
        read("data"),
        read("data/t.parquet"),
        read("a.txt", first_line=9),
        read("a\0b"),
        read("a.txt", first_line=0),
    )
    causes = ["no file", "is a folder", "not UTF-8 text", "fewer than 9", "not a usable", "minimum"]
    for result, cause in zip(results, causes, strict=True):
        assert result.is_error and cause in result


def test_leaving_the_project_needs_approval_even_by_a_link(asking, use, project, tmp_path):
    (tmp_path / "outside.txt").write_text("far away")
    (project / "link.txt").symlink_to(tmp_path / "outside.txt")
    *refused, allowed = use(
        asking,
        read("../outside.txt"),
        read("link.txt"),
        ("grep", {"pattern": "far", "path": ".."}),
        ("glob", {"pattern": "*", "path": str(tmp_path)}),
        read("link.txt"),
        answers="nnnny",
    )
    assert all("declined" in result for result in refused) and "far away" in allowed
    assert "outside.txt (outside the project)" in use.cell.text
    assert "No line matches" in use(asking, ("grep", {"pattern": "far away"}))


def test_an_edit_shows_its_diff_and_keeps_the_style_of_the_file(asking, use, write):
    path = write("run.sql", "\ufeffselect é\r\nfrom a\r\nwhere x\r\n")
    path.chmod(0o755)
    change = edit("run.sql", "é\nfrom a", "é\nfrom b\\1")
    unread, _, declined, saved = use(asking, change, read("run.sql"), change, change, answers="ny")
    assert "Read run.sql with read_file" in unread and "declined" in declined and "Saved" in saved
    assert "-from a\n+from b\\1" in use.cell.text
    assert path.read_bytes().decode() == "\ufeffselect é\r\nfrom b\\1\r\nwhere x\r\n"
    assert path.stat().st_mode & 0o777 == 0o755


def test_an_edit_that_is_unclear_or_would_do_damage_is_refused(kernel, use, write):
    path = write("a.py", f"x = 1\nx = 1\nkey = '{KEY}'\n")
    latin = write("latin.txt", "café x".encode("latin-1"))
    seen, twice, absent, masked, _, not_utf8, _ = use(
        kernel,
        read("a.py"),
        edit("a.py", "x = 1", "x = 2"),
        edit("a.py", "z", "y"),
        save("a.py", "key = '[masked]'"),
        read("latin.txt"),
        edit("latin.txt", "x", "y"),
        edit("a.py", "x = 1", "x = 2", everywhere=True),
    )
    assert KEY not in seen and "2 times" in twice and "is not in" in absent
    assert "in place of a secret" in masked and "not UTF-8" in not_utf8
    assert path.read_text() == f"x = 2\nx = 2\nkey = '{KEY}'\n"
    assert latin.read_bytes() == b"caf\xe9 x"


def test_a_read_lapses_when_the_file_changes_or_the_session_is_compacted(kernel, use, write):
    path = write("a.txt", "one")
    use(kernel, read("a.txt"))
    write("a.txt", "one, and the user's")
    assert "changed since" in use(kernel, save("a.txt", "two"))
    use(kernel, read("a.txt"))
    kernel.run("for n in range(900): print(n, 'filler')")
    use(kernel, ("glob", {"pattern": "*"}))
    kernel.run("%compact --full")
    assert "Read a.txt" in use(kernel, edit("a.txt", "one", "two"))
    assert path.read_text() == "one, and the user's"


def test_a_change_made_while_the_user_decides_is_not_overwritten(asking, api, write):
    path = write("a.txt", "one")
    api.script(call(*read("a.txt")), call(*save("a.txt", "two")), say("Done."))
    cell = asking.finish(asking.send("%agent Go.", stdin=True), until="Run this?")
    write("a.txt", "the user's own")
    asking.client.input("y")
    asking.finish(cell)
    assert path.read_text() == "the user's own"


def test_a_new_file_is_written_but_not_in_plan_mode(kernel, use, project):
    proposed = use(kernel, save("out/report.md", "# Sales\n"), options="--plan")
    assert proposed.startswith("Not run") and not (project / "out").exists()
    assert "+# Sales" in use.cell.text and not use.cell.reply["payload"]
    use(kernel, save("out/report.md", "# Sales\n"), edit("out/report.md", "Sales", "Costs"))
    assert [p.read_text() for p in (project / "out").iterdir()] == ["# Costs\n"]


def test_glob_finds_ignored_data_but_not_environments(kernel, use, write):
    write(".gitignore", "data/")
    for name in [
        "data/a.CSV",
        "data/deep/cafe\u0301.tsv",
        "env/x.csv",
        "env/pyvenv.cfg",
        ".g/x.csv",
    ]:
        write(name, "12345")
    tables, shallow, accented, absolute = use(
        kernel,
        *(("glob", {"pattern": p}) for p in ["*.{csv,tsv}", "./data/*", "**/café*", "/data/*"]),
    )
    assert "data/a.CSV (5 bytes)" in tables and ".tsv" in tables and "x.csv" not in tables
    assert "a.CSV" in shallow and "deep" not in shallow and ".tsv" in accented
    assert "Give the folder as `path`" in absolute


def test_grep_names_lines_and_bounds_its_answer(kernel, use, write):
    write("q.sql", "select 1\r\nFROM Orders\r\n")
    write("rows.csv", "orders\n" * 600)
    write("blob.bin", b"orders\0")
    os.truncate(write("huge.csv", ""), 101 << 20)
    everywhere, only, one, bad = use(
        kernel,
        ("grep", {"pattern": "orders$", "ignore_case": True}),
        ("grep", {"pattern": "(?i)orders", "files": "*.sql"}),
        ("grep", {"pattern": "orders", "path": "rows.csv"}),
        ("grep", {"pattern": "("}),
    )
    assert "q.sql:2: FROM Orders" in everywhere and "rows.csv has more" in everywhere
    assert "blob" not in everywhere and "rows" not in only and "Stopped at 500" in one
    assert "huge.csv is over 100 MB" in everywhere and "not a regular expression" in bad


def test_no_part_of_a_secret_is_sent_or_stored(kernel, use, write, api, stored):
    write("keys.txt", f"{KEY} {'x' * 130} end\n{PEM}after\n")
    write(".env", "export DB_PASSWORD = hunter22\nDB_HOST=db\nSORT_KEY=order_date\n")
    dotenv, *_, after = use(
        kernel,
        read(".env"),
        read("keys.txt"),
        ("grep", {"pattern": "end|A"}),
        read("keys.txt", first_line=4),
    )
    assert "6\tafter" in after and "DB_HOST=db" in dotenv and "order_date" in dotenv
    for part in ("q1q1", "hunter22", "MIIEow", "x7Fh3k"):
        assert part not in api.requests[-1].text + stored()


def test_a_pattern_that_would_never_end_is_given_up(kernel, use, write):
    write("a.json", "foo," * 250_000)
    write("b.txt", "foo 1")
    found = use(kernel, ("grep", {"pattern": ".*(foo|x).*[0-9]"}))
    assert "a.json was not searched to its end" in found and "b.txt:1: foo 1" in found


def test_paths_follow_the_kernels_folder_even_when_it_is_deleted(kernel, use, write):
    write("a.txt", "at the top")
    write("sub/a.txt", "below")
    _, below = use(kernel, ("python", {"code": "import os; os.chdir('sub')"}), read("a.txt"))
    kernel.run("import shutil; shutil.rmtree(os.getcwd())")
    assert "below" in below and "at the top" in use(kernel, read("a.txt"))
