"""Fetch a page, and search the web through the API's own tool."""

from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from ctx_kernel.context.request import plain_request
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block
from ctx_kernel.model.protocol import Stop
from ctx_kernel.prompts import prompt
from ctx_kernel.workspace.tools.registry import TEXT, Preview, Tool, ToolContext

if TYPE_CHECKING:
    import httpx2

_MOST_MB = 10
_SILENT_SECONDS = 30
_MOST_REDIRECTS = 10
_MOST_PAUSES = 3
_TEXTUAL = ("text/", "json", "xml", "javascript", "yaml", "csv")
_SERVER_TOOL = {"type": "web_search_20250305", "name": "web_search", "max_uses": 3}


def _preview_fetch(context: ToolContext, url: str) -> Preview:
    with suppress(ValueError):
        if urlsplit(url).hostname:
            return Preview(url)
    raise CtxError(f"{url} names no server. Write it like https://example.org/page.")


def fetch(context: ToolContext, url: str) -> str:
    import httpx2

    try:
        with httpx2.Client(timeout=_SILENT_SECONDS, headers={"user-agent": "ctx-kernel"}) as client:
            for _ in range(_MOST_REDIRECTS):
                with client.stream("GET", url) as response:
                    if not response.next_request:
                        return _as_text(response, _body(context, response))
                    url = str(target := response.next_request.url)
                    # The user approved one server, not wherever that may point.
                    if (target.host, target.port) != (response.url.host, response.url.port):
                        return f"It redirects to another server. To follow, fetch {url}"
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise CtxError(f"{url} could not be fetched: {error!r}") from None
    raise CtxError(f"{url} keeps redirecting.")


def _body(context: ToolContext, response: "httpx2.Response") -> bytes:
    kind = response.headers.get("content-type", "text/plain").lower()
    if not response.is_success:
        raise CtxError(f"{response.url} answered {response.status_code} {response.reason_phrase}.")
    if "officedocument" in kind or not any(word in kind for word in _TEXTUAL):
        raise CtxError(f"{response.url} is {kind}, not text. Load it with the python tool.")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if context.cancelled.is_set():
            raise KeyboardInterrupt
        if len(body) > _MOST_MB << 20:
            raise CtxError(f"{response.url} is over {_MOST_MB} MB. Load it with the python tool.")
    return bytes(body)


def _as_text(response: "httpx2.Response", body: bytes) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    if "html" not in response.headers.get("content-type", "").lower():
        return body.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    page = BeautifulSoup(body, "html.parser", from_encoding=response.charset_encoding)
    for unread in page(["script", "style", "template", "svg", "img"]):
        unread.extract()
    for link in page("a", href=True):
        with suppress(ValueError):
            link["href"] = urljoin(str(response.url), str(link["href"]))
    converter = MarkdownConverter(
        heading_style="atx", escape_underscores=False, escape_asterisks=False
    )
    return str(converter.convert_soup(page)).strip() or "The page has no text without JavaScript."


def web_search(context: ToolContext, query: str) -> str:
    """Search with the API's own tool, in a separate request.

    In the agent's request it would run unapproved, and its results could not be masked or stored.
    """
    session, connection = context.session, context.connection
    assert connection
    body = plain_request(session.view.profile, prompt("web_search"), query, 4000)
    context.user.show_status("Searching the web…")
    blocks: list[Block] = []
    for _ in range(1 + _MOST_PAUSES):  # A search that pauses goes on once its reply is sent back.
        so_far = [{"role": "assistant", "content": blocks}] if blocks else []
        request = body | {"tools": [_SERVER_TOOL], "messages": body["messages"] + so_far}
        reply = connection.ask(session, request, "search")
        blocks = blocks + reply.blocks
        if reply.stop is not Stop.PAUSED:
            break
    if reply.stop is Stop.REFUSED:
        raise CtxError(f"The model declined to search ({reply.refusal or 'no reason given'}).")
    if reply.stop is not Stop.FINISHED:
        raise CtxError("The search did not finish. Try a narrower query.")
    return _findings(blocks)


def _findings(blocks: list[Block]) -> str:
    results = [block["content"] for block in blocks if block["type"] == "web_search_tool_result"]
    if not results:
        raise CtxError("No search was made: this server may not offer web search.")
    if not any(isinstance(result, list) for result in results):
        raise CtxError(f"The search failed: {results[0].get('error_code')}.")
    pages = (page for result in results if isinstance(result, list) for page in result)
    sources = dict.fromkeys(f"- {page['title']}: {page['url']}" for page in pages)
    # One sentence comes as several blocks, split where its citations change.
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    return "\n".join([text, "", "Sources:", *sources])


FETCH = Tool(
    "fetch",
    "Download a web page from its URL and read it as text, with its links. Also JSON or CSV.",
    fetch,
    required={"url": TEXT | {"pattern": "^[Hh][Tt][Tt][Pp][Ss]?://"}},
    effect="reads outside",
    preview=_preview_fetch,
)
SEARCH = Tool(
    "web_search",
    "Search the internet for current information. Returns findings with their sources.",
    web_search,
    required={"query": TEXT},
    effect="reads outside",
    preview=lambda context, query: Preview(query),
)
