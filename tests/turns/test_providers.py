"""Bedrock and Vertex, through the SDK's own clients, against loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from ctx_kernel.model.anthropic_server import AnthropicServer
from tests.standin import python, say
from tests.standin.script import not_found


@pytest.fixture
def cloud(api):
    """Takes either cloud's form of a request and hands it to the stand-in. Also issues tokens."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            raw = self.rfile.read(int(self.headers["content-length"]))
            if self.path == "/token":
                return self.answer(
                    json.dumps({"access_token": api.key, "expires_in": 999}).encode()
                )
            heard.append((self.path, body := json.loads(raw)))
            body = {key: value for key, value in body.items() if key != "anthropic_version"}
            headers = {k: v for k, v in self.headers.items() if k.lower() != "content-length"}
            data = json.dumps(body | {"model": "claude-sonnet-5-6"}).encode()
            try:
                reply = urlopen(Request(f"{api.url}/v1/messages", data, headers))
            except HTTPError as refusal:
                reply = refusal
            with reply:
                return self.answer(reply.read(), reply.status)

        def answer(self, data, status=200):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        server.url, server.heard = f"http://127.0.0.1:{server.server_port}", heard
        yield server
        server.shutdown()


def converse(kernel, api):
    api.script(python("6 * 7"), say("Done."))
    shown = kernel.run("%agent Compute.").text
    assert "$0.00" in shown and "42" in api.requests[1].text
    return shown


def test_bedrock(environment, start, api, cloud):
    environment |= {
        "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{cloud.url}/mantle",
        "ANTHROPIC_BEDROCK_BASE_URL": f"{cloud.url}/runtime",
        "AWS_BEARER_TOKEN_BEDROCK": api.key,
        "AWS_REGION": "us-east-1",
    }
    kernel = start(provider="Bedrock")
    assert converse(kernel, api).endswith(f"${api.cost() * 1.1:.4f}")
    path, body = cloud.heard[0]
    assert path == "/runtime/anthropic/v1/messages"
    assert body["model"] == "us.anthropic.claude-sonnet-5-6"
    api.script(say("Hello."))
    kernel.run("%agent --model claude-opus-5-5 Hello.")
    path, body = cloud.heard[-1]
    assert (path, body["model"]) == ("/mantle/v1/messages", "anthropic.claude-opus-5-5")


@pytest.mark.parametrize(
    ("region", "model", "id", "price_factor"),
    [
        ("eu-west-1", "claude-haiku-5-5", "eu.anthropic.claude-haiku-5-5", 1.1),
        ("sa-east-1", "claude-sonnet-5-5", "global.anthropic.claude-sonnet-5-5", 1),
        ("us-east-1", "claude-opus-4-8", "anthropic.claude-opus-4-8", 1.1),
        ("us-gov-west-1", "claude-haiku-5-5", "anthropic.claude-haiku-5-5", 1.2),
        ("us-gov-east-1", "claude-haiku-5-5", "us-gov.anthropic.claude-haiku-5-5", 1.2),
        ("us-east-1", "global.anthropic.claude-opus-5-5", "global.anthropic.claude-opus-5-5", 1),
    ],
)
def test_bedrock_ids_and_prices(monkeypatch, region, model, id, price_factor):
    monkeypatch.setenv("AWS_REGION", region)
    for name in ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    assert AnthropicServer("bedrock", "dummy").describe(model) == {
        "model": id,
        "price_factor": price_factor,
    }


def test_a_bedrock_proxy_gets_every_request_and_its_404_names_the_region(
    environment, start, api, cloud
):
    environment["ANTHROPIC_BEDROCK_MANTLE_BASE_URL"] = cloud.url
    environment["AWS_BEARER_TOKEN_BEDROCK"] = api.key
    converse(kernel := start(provider="bedrock"), api)
    assert cloud.heard[0][1]["model"] == "anthropic.claude-sonnet-5-6"
    api.script(not_found("No such model"))
    error = kernel.run("%agent Again.", fails=True).error
    assert "AWS_REGION" in error and "ANTHROPIC_BASE_URL" not in error


@pytest.mark.parametrize(("region", "price_factor"), [("global", 1), ("europe-west1", 1.1)])
def test_vertex_prices(monkeypatch, region, price_factor):
    monkeypatch.setenv("CLOUD_ML_REGION", region)
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", "http://127.0.0.1:9")
    assert AnthropicServer("vertex").describe("claude-sonnet-5-6")["price_factor"] == price_factor


def test_vertex(environment, start, api, cloud, tmp_path):
    account = {"type": "external_account", "audience": "test", "subject_token_type": "jwt"}
    account |= {"token_url": f"{cloud.url}/token"}
    account |= {"credential_source": {"file": str(tmp_path / "token")}}
    (tmp_path / "token").write_text("dummy")
    environment |= {
        "ANTHROPIC_VERTEX_BASE_URL": cloud.url,
        "ANTHROPIC_VERTEX_PROJECT_ID": "sales",
        "GOOGLE_CLOUD_PROJECT": "sales",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json"),
    }
    kernel = start(provider="vertex")
    assert "CLOUD_ML_REGION" in kernel.run("%agent Hello.", fails=True).error
    kernel.run("%env CLOUD_ML_REGION=global\n# ctx: private")
    assert "Google credentials" in kernel.run("%agent Hello.", fails=True).error
    (tmp_path / "account.json").write_text(json.dumps(account))
    converse(kernel, api)
    path, body = cloud.heard[0]
    assert path.endswith("/models/claude-sonnet-5-6:streamRawPredict") and "model" not in body
