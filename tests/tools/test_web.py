"""Fetching from servers on loopback, and the API's web search."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ctx_kernel.workspace.tools.registry import Registry, Tool
from tests.standin import Reply, say

PAGE = """<meta charset="iso-8859-1"><style>p {}</style><script>track()</script><h1>Café</h1>
<table><tr><th>year</th></tr><tr><td>2024</td></tr></table><a href="next">more</a>
<pre>if a_b:\n    pass</pre>"""


@pytest.fixture
def serve():
    servers = []

    def serve(pages):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.asked.append(self.path)
                status, header, value, body = pages.get(self.path, (404, "x", "x", b""))
                self.send_response(status)
                self.send_header(header, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def fetch(url):
    return "fetch", {"url": url}


def page(kind, body):
    return 200, "content-type", kind, body


def redirect(to):
    return 302, "location", to, b""


def test_a_page_comes_as_text_once_approved(asking, use, serve):
    site = serve({"/": redirect("/a/b"), "/a/b": page("text/html", PAGE.encode("latin-1"))})
    declined, text = use(asking, fetch(f"{site.url}/no"), fetch(site.url), answers="ny")
    assert "declined" in declined and site.asked == ["/", "/a/b"]
    assert "# Café" in text and "| 2024 |" in text and f"[more]({site.url}/a/next)" in text
    assert "if a_b:\n    pass" in text and "track" not in text and "{}" not in text


def test_what_cannot_be_fetched_says_why(kernel, use, serve):
    other = serve({})
    site = serve(
        {
            "/json": page("application/json", '{"a": "é"}'.encode()),
            "/away": redirect(other.url),
            "/loop": redirect("/loop"),
            "/pdf": page("application/pdf", b"%PDF"),
            "/huge": page("text/csv", b"1" * (11 << 20)),
        }
    )
    says = {
        "/json": '{"a": "é"}',
        "/away": f"To follow, fetch {other.url}",
        "/loop": "keeps redirecting",
        "/pdf": "not text",
        "/huge": "over 10 MB",
        "/gone": "404",
    }
    *results, local = use(kernel, *(fetch(site.url + path) for path in says), fetch("file:a.txt"))
    for result, expected in zip(results, says.values(), strict=True):
        assert expected in result
    assert other.asked == [] and local.is_error


def test_a_malformed_url_is_refused_before_approval(asking, use):
    for result in use(asking, fetch("http://[x"), fetch("https:///page"), answers=""):
        assert result.is_error and "names no server" in result


def test_a_schema_cannot_have_its_reference_downloaded(serve):
    site = serve({})
    tool = Tool("odd", "", print, {}, foreign_schema={"$ref": site.url})
    with pytest.raises(Exception, match="Unresolvable"):
        Registry([tool]).checked("odd", {})
    assert site.asked == []


def searched(content):
    call = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    result = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": content}
    return Reply([call, result, {"type": "text", "text": "It was 2.4%."}])


def test_web_search_is_off_until_set_and_then_needs_approval(asking, use, api):
    search = "web_search", {"query": "inflation in March"}
    assert "There is no tool" in use(asking, search)
    asking.run("%config CtxKernel.web_search = True")
    hit = {"type": "web_search_result", "title": "Prices", "url": "https://example.org/p"}
    api.defaults["search"] = searched([hit | {"encrypted_content": "opaque"}])
    declined, found = use(asking, search, search, answers="ny")
    [request] = [request for request in api.requests if request.source == "search"]
    assert request.body["tools"][0]["type"] == "web_search_20250305"
    assert request.body["messages"] == [{"role": "user", "content": "inflation in March"}]
    assert "declined" in declined and "It was 2.4%.\n\nSources:\n- Prices: https://" in found

    api.defaults["search"] = searched(
        {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    )
    assert "unavailable" in use(asking, search, answers="y")
    api.defaults["search"] = say("From memory, 3%.")
    assert "No search was made" in use(asking, search, answers="y")

    begun = searched([hit]).blocks[:2]
    cited = [{"type": "text", "text": text} for text in ("It rose.", " ", "Then it fell.")]
    api.script(Reply(begun, "pause_turn"), Reply(cited), source="search")
    assert "It rose. Then it fell.\n\nSources:\n- Prices" in use(asking, search, answers="y")
    api.script(Reply([*begun, *cited], "refusal"), source="search")
    assert "declined to search" in use(asking, search, answers="y")
