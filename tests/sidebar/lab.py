"""JupyterLab in Chromium, driven as a user drives it."""

import json
import re
import secrets
import subprocess
import sys
from pathlib import Path

import nbformat
from playwright.sync_api import expect

from tests.kernels import PATIENCE, wait_until

BUNDLE = Path(__file__).parents[2] / "labextension" / "bundle"
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}


class Server:
    """It serves `root`, with the committed bundle and a home of its own."""

    def __init__(self, root, home, environment):
        self.root, self._home, token = root, home, secrets.token_hex()
        (home / "labextensions").mkdir()
        (home / "labextensions" / "ctx-kernel").symlink_to(BUNDLE)
        for plugin, settings in _SETTINGS.items():
            path = home / "lab/user-settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True)
            path.write_text(json.dumps(settings))
        # jupysql brings an extension that makes Python the language of every editor.
        (home / "labconfig").mkdir()
        disabled = {"disabledExtensions": {"jupysql-plugin": True}}
        (home / "labconfig" / "page_config.json").write_text(json.dumps(disabled))
        folders = {f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")}
        options = [
            f"--ServerApp.root_dir={root}",
            f"--IdentityProvider.token={token}",
            "--ip=127.0.0.1",
            "--port=0",
            "--no-browser",
            "--allow-root",
            "--expose-app-in-browser",
            "--LabApp.extension_manager=readonly",
            "--ServerApp.jpserver_extensions=jupyter_lsp=False",
            "--ServerApp.jpserver_extensions=jupyterlab=True",
        ]
        with (home / "server.log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "jupyterlab", *options],
                env=environment | folders | {"HOME": str(home), "JUPYTER_PREFER_ENV_PATH": "0"},
                stdout=log,
                stderr=log,
            )
        self.origin = wait_until(self._origin)
        self.url = f"{self.origin}/lab?token={token}"

    def offer_kernel(self, name, environment, load=True):
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec = {
            "argv": command + ["--ext=ctx_kernel"] * load,
            "display_name": "Python 3 (ctx)" if load else "Python 3",
            "language": "python",
            "env": environment,
        }
        (self._home / "kernels" / name).mkdir(parents=True, exist_ok=True)
        (self._home / "kernels" / name / "kernel.json").write_text(json.dumps(spec))

    def stop(self):
        self._process.terminate()
        self._process.wait(PATIENCE)

    def _origin(self):
        log = (self._home / "server.log").read_text()
        assert self._process.poll() is None, log
        found = re.search(r"http://127\.0\.0\.1:[1-9]\d*", log)
        return found and found[0]


class Lab:
    def __init__(self, page, server):
        self.page, self._server = page, server
        self.sidebar = page.locator("#ctx-kernel-sidebar")
        self.notebook = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden)")
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(server.url)
        self._wait_for_start()

    def reload(self):
        self.page.reload()
        self._wait_for_start()

    def command(self, name, **arguments):
        """Start it, as the palette would."""
        self.page.evaluate("([n, a]) => { jupyterapp.commands.execute(n, a) }", [name, arguments])

    def open(self, path, *sources, kernel="ctx"):
        """Open a notebook, writing it first if there are sources."""
        if sources:
            cells = [nbformat.v4.new_code_cell(source) for source in sources]
            spec = {"name": kernel, "display_name": kernel, "language": "python"}
            nbformat.write(
                nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec}), path
            )
        self.page.evaluate(
            """async (path) => {
                const panel = await jupyterapp.commands.execute('docmanager:open', { path });
                await panel.context.ready;
                await panel.sessionContext.ready;
                await panel.sessionContext.session.kernel.info;
            }""",
            path.relative_to(self._server.root).as_posix(),
        )

    def close_all(self):
        self.page.evaluate(
            """async () => {
                [...jupyterapp.shell.widgets('main')].forEach((widget) => widget.dispose());
                await jupyterapp.serviceManager.sessions.shutdownAll();
            }"""
        )

    def cell(self, index):
        return self.notebook.locator(f".jp-Cell[data-windowed-list-index='{index}']")

    def sources(self):
        return self._on_notebook("[...panel.model.cells].map((c) => c.sharedModel.getSource())")

    def edit(self, index, source):
        self._on_notebook(f"panel.content.scrollToItem({index})")
        self.cell(index).locator(".cm-content").fill(source)

    def select(self, first, last):
        self._on_notebook(f"panel.content.activeCellIndex = {first}")
        self._on_notebook(f"panel.content.extendContiguousSelectionTo({last})")

    def insert_markdown(self, index, source):
        cell = json.dumps({"cell_type": "markdown", "source": source})
        self._on_notebook(f"void panel.model.sharedModel.insertCell({index}, {cell})")

    def start(self, index):
        self._on_notebook(f"panel.content.activeCellIndex = {index}")
        self.command("notebook:run-cell")

    def run(self, *indices):
        for index in indices:
            self._on_notebook(f"panel.content.activeCellIndex = {index}")
            # Unlike `evaluate`, this gives up in the end.
            self.page.wait_for_function(
                "jupyterapp.commands.execute('notebook:run-cell').then(() => 1)"
            )

    def save(self):
        self._on_notebook("panel.context.save()")

    def restart(self):
        self._on_notebook("panel.sessionContext.restartKernel()")

    def change_kernel(self, name):
        self._on_notebook(f"panel.sessionContext.changeKernel({{ name: {name!r} }}).then(() => 0)")

    def rename(self, name):
        self._on_notebook(f"panel.context.rename({name!r})")

    @property
    def question(self):
        return self.page.locator(".ctx-Ask")

    def answer(self, label):
        self.question.get_by_role("button", name=label, exact=True).click()

    def link(self, index, label):
        """Under a cell."""
        self.cell(index).locator(".ctx-CellFooter").get_by_role("button", name=label).click()

    def cells(self):
        return self._on_notebook("panel.model.toJSON().cells")

    def choose(self, index, label):
        """From a cell's context menu."""
        self.cell(index).locator(".jp-InputPrompt").click(button="right")
        self.page.get_by_role("menu").get_by_text(label).click()

    def tab(self, name):
        self.sidebar.get_by_role("tab", name=name).click()

    def press(self, label):
        self.sidebar.get_by_role("button", name=label, exact=True).click()

    def section(self, title):
        return self.sidebar.get_by_role("group", name=title)

    def output(self, text):
        return self.section("Outputs").get_by_role("listitem").filter(has_text=text)

    def expect_mark(self, index, state):
        expect(self.cell(index).locator(".ctx-CellMark")).to_have_attribute("data-state", state)

    def _on_notebook(self, expression):
        return self.page.evaluate(
            f"() => {{ const panel = jupyterapp.shell.currentWidget; return {expression} }}"
        )

    def _wait_for_start(self):
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("jupyterapp.restored.then(() => 0)")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)
        self.command("ctx-kernel:show-sidebar")
