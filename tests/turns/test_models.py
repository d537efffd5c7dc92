"""Reaching a model: Claude, a compatible server, or the embedded one."""

import base64
import hashlib
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler

import psutil
import pytest

from ctx_kernel.errors import CtxError
from ctx_kernel.model import vocabulary
from tests import tiny_model
from tests.kernels import wait_until
from tests.standin import Fault, StandIn, call, python, say


def test_the_default_is_sonnet_with_caching_and_the_flag_overrides_it(kernel, api, sent):
    assert sent(kernel).body["model"] == "claude-sonnet-5-6"
    assert sent(kernel).usage["cache_read_input_tokens"] > 500
    api.script(say("Yes."))
    kernel.run("%agent --model claude-opus-5-6 And you?")
    assert "claude-opus-5-6" in [request.body["model"] for request in api.requests]
    assert sent(kernel).body["model"] == "claude-sonnet-5-6"


def test_the_window_comes_from_the_server_unless_overridden(kernel, api, sent):
    api.window = 50_000
    sent(kernel)
    assert "of 50,000 tokens" in kernel.run("%context").text
    kernel.run("%config CtxKernel.model_profiles = {'claude-sonnet-5-6': {'window': 30000}}")
    sent(kernel)
    assert "of 30,000 tokens" in kernel.run("%context").text


@pytest.mark.parametrize("flavour", ["llama", "vllm", "litellm", "ollama"])
def test_compatible_servers_work(environment, start, flavour):
    with StandIn(window=32_768, flavour=flavour) as server:
        environment["ANTHROPIC_BASE_URL"] = server.url
        server.script(
            python("import PIL.Image; PIL.Image.new('RGB', (9, 9))"),
            call("tool_search", {"query": "scratchpad"}),
            call("scratchpad", {"fact": "It is black."}),
            say("Black."),
        )
        assert "Black." in start().run("%agent Draw.").text
    assert server.violations == []


def test_an_unreachable_server_is_named(environment, start):
    with StandIn() as gone:
        environment["ANTHROPIC_BASE_URL"] = gone.url
    error = start().run("%agent Hello.", fails=True).error
    assert gone.url in error and "ANTHROPIC_BASE_URL" in error


def test_with_no_key_it_asks_for_one_and_keeps_it_nowhere(environment, start, api, stored):
    del environment["ANTHROPIC_API_KEY"]
    kernel = start()
    assert "ANTHROPIC_API_KEY" in kernel.run("%agent Hello.", fails=True).error
    assert "invalid" in kernel.run("%agent Hello.", answers=["wrong"], fails=True).error
    kernel.run(f"print({api.key!r})")
    api.script(say("Hello."), say("Hello again."))
    assert api.key not in kernel.run("%agent Hello.", answers=[api.key]).text
    assert kernel.run("%agent Hello!", answers=[]).questions == []
    assert "Hello again." in stored()


def test_a_refused_key_brings_the_box_back(environment, start, api, stored):
    environment["ANTHROPIC_API_KEY"] = "expired-key"
    api.defaults["agent"] = say("Hello.")
    kernel = start()
    assert "ANTHROPIC_API_KEY" in kernel.run("%agent One.", fails=True).error
    assert "paste" in kernel.run("%agent Two.", answers=["wrong"], fails=True).error
    assert "refused the key" in kernel.run("%agent Three.", answers=[api.key]).questions[0]
    api.script(Fault.status(401, "authentication_error", f"{api.key} has been revoked"))
    error = kernel.run("%agent Four.", answers=[], fails=True).error
    assert "run the cell again" in error and api.key not in error
    kernel.run("%agent Five.", answers=[""])  # the same key again
    api.key = "the-next-key"
    kernel.run("%agent Six.", answers=[], fails=True)
    assert "Hello." in kernel.run("%agent Seven.", answers=[api.key]).text
    assert kernel.run("%agent Eight.", answers=[]).questions == []
    assert api.key not in stored()


def test_the_words_between_calls_are_shown(kernel, api):
    api.script(python("6 * 7", "Now.", update="I will multiply."), say("Done."))
    shown = kernel.run("%agent Compute.").text
    assert "I will multiply.\n\nNow." in shown
    assert shown.index("I will multiply.") < shown.index("6 * 7")


def test_a_missing_or_broken_local_model_says_what_to_set(start, project):
    (project / "broken.gguf").write_text("not a model")
    for name in ("missing.gguf", "broken.gguf"):
        kernel = start(model="local", local_model=project / name)
        assert "CtxKernel.local_model" in kernel.run("%agent Hello.", fails=True).error


class Hub(BaseHTTPRequestHandler):
    """Has one file, which is no model."""

    def do_HEAD(self):
        self.send_response(200 if "/maker/tiny/resolve/" in self.path else 404)
        for name, value in {"etag": "a" * 64, "x-repo-commit": "b" * 40}.items():
            self.send_header(name, value)
        self.send_header("content-length", "1000")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"x" * 1000)


def test_with_no_key_the_embedded_model_is_offered_and_downloaded_on_a_yes(
    environment, start, tmp_path
):
    hub = HTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    environment["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.server_port}"
    del environment["ANTHROPIC_API_KEY"]
    kernel = start()
    error = kernel.run("%agent Hello.", answers=[""], fails=True).error
    assert "Qwen3.5-4B" in error and "CtxKernel.local_model" in error
    kernel.run('%config CtxKernel.local_model = "maker/tiny/tiny.gguf"')
    refused = kernel.run("%agent Hello.", answers=["", "n"], fails=True)
    assert refused.questions[1].startswith("Download tiny.gguf (0.0 GB) from maker/tiny?")
    assert list(tmp_path.glob("home/**/tiny.gguf")) == []
    agreed = kernel.run("%agent Hello.", answers=["", "y"], fails=True)
    hub.shutdown()
    assert "0%|" in agreed.text and "could not be loaded" in agreed.error
    assert len(list(tmp_path.glob("home/**/snapshots/*/tiny.gguf"))) == 1


@pytest.mark.slow
def test_the_embedded_models_own_call_runs_in_the_kernel(start, api, project):
    kernel = start(local_model=tiny_model.cached(), local_window=4096, max_steps=2)
    # A model this small calls a tool only after it has seen that done.
    for sum_ in ("2+2", "6*7", "9*12"):
        api.script(python(f"print({sum_})"), say(f"The answer is {eval(sum_)}."))
        kernel.run(f"%agent Compute {sum_}.")
    kernel.run('%config CtxKernel.model = "local"')
    profiles = {"local": {"max_output": 64, "calls_tools": True}}
    kernel.run(f"%config CtxKernel.model_profiles = {profiles}")
    for turn, factor in enumerate(range(23, 43), 4):  # it manages about every other time
        with tiny_model.on_one_core(kernel.process.pid):
            cell = kernel.finish(kernel.send(f"%agent Compute 17*{factor}."))
        # The stored output counts, since the model may only claim to have run something.
        printed = [path.read_text() for path in project.glob(".ctx/**/run-*.txt")]
        if any(text.endswith(f"\n{17 * factor}\n") for text in printed):
            break
        kernel.run(f"%compact --snip {turn} {turn}")
    else:
        pytest.fail(cell.text)
    [server] = psutil.Process(kernel.process.pid).children()
    assert {link.laddr.ip for link in server.net_connections()} == {"127.0.0.1"}
    kernel.kill()
    wait_until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)


def test_the_vocabulary_is_fetched_checked_and_then_used(tmp_path, monkeypatch):
    tokens = [bytes([n]) for n in range(256)] + [b"ab"]
    data = b"".join(b"%s %d\n" % (base64.b64encode(t), n) for n, t in enumerate(tokens))
    (tmp_path / "words").write_bytes(data)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(vocabulary, "URL", f"http://127.0.0.1:{server.server_port}/words")
    with pytest.raises(CtxError, match="not the expected file"):
        vocabulary.fetch()
    assert vocabulary.counter()("ababab") == 1
    monkeypatch.setattr(vocabulary, "SHA256", hashlib.sha256(data).hexdigest())
    vocabulary.fetch()
    server.shutdown()
    assert vocabulary.counter()("ababab") == 3
    assert vocabulary.counter()(" " * 1_000_000 + "x<|endoftext|>") > 1_000_000
