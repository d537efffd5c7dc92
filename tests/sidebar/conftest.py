import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.kernels import PATIENCE
from tests.sidebar.lab import Lab, Server

expect.set_options(timeout=PATIENCE * 250)


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """One server and one page for a whole file, since each takes seconds to start."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        give_up = pytest.fail if os.environ.get("CTX_REQUIRE_BROWSER") == "1" else pytest.skip
        give_up("The sidebar's browser tests need `chromium` on PATH.")
    home = tmp_path_factory.mktemp("jupyter")
    server = Server(tmp_path_factory.getbasetemp(), home, {"PATH": os.environ["PATH"]})
    try:
        for name in ("ctx", "plain"):  # the page learns their names as it loads
            server.offer_kernel(name, {}, load=name == "ctx")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            yield server, Lab(browser.new_page(viewport={"width": 1280, "height": 900}), server)
    finally:
        server.stop()


@pytest.fixture
def lab(shared_lab, environment):
    """Its kernels `ctx` and `plain` get this test's model, and ask before each step."""
    server, lab = shared_lab
    server.offer_kernel("ctx", environment | {"CTX_KERNEL_APPROVAL": "ask"})
    no_model = {name: value for name, value in environment.items() if "ANTHROPIC" not in name}
    server.offer_kernel("plain", no_model, load=False)
    lab.tab("Context")
    yield lab
    lab.close_all()
    errors, lab.errors = lab.errors, []
    assert [error for error in errors if "ctx-kernel" in error] == []
