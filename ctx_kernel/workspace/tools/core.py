"""The tools that are always loaded."""

from dataclasses import replace

from ctx_kernel.context import persist, variables
from ctx_kernel.context.items import text_blocks
from ctx_kernel.session import history
from ctx_kernel.workspace.tools.calls import recorded
from ctx_kernel.workspace.tools.registry import COUNT, TEXT, Outcome, Preview, Tool, ToolContext
from ctx_kernel.workspace.tools.search import tool_search

_MISSING_COLUMN = ("KeyError", "ColumnNotFoundError")  # in pandas, and in Polars


def python(context: ToolContext, code: str) -> Outcome:
    outcome = recorded(context, "agent", code, context.kernel.run(code))
    view = context.session.view
    lacks_key = any(view.runs[run].error in _MISSING_COLUMN for run in outcome.runs)
    if lacks_key and (hint := variables.misspelt_columns(view, code)):
        return replace(outcome, content=outcome.content + text_blocks(hint))
    return outcome


def read_output(
    context: ToolContext, id: str, offset: int = 0, limit: int | None = None
) -> Outcome:
    session = context.session
    limit = min(int(limit or session.sizes.inline_chars), session.sizes.page_chars)
    page = history.read(session, id, int(offset), limit)
    end = page.offset + len(page.text)
    more = f"; read on from offset {end}" if end < page.length else ""
    title = f"{page.id}, characters {page.offset} to {end} of {page.length}{more}"
    content = text_blocks(f"{title}\n{page.text}")
    if not (run := session.view.runs.get(page.id)):
        return Outcome(content)
    on_page = range(page.offset - run.output_start, end - run.output_start)  # of the output
    images = [image for image in run.images if image["offset"] in on_page]
    images = [*images, *(session.drawings(run) if 0 in on_page else [])][: persist.MOST_IMAGES]
    first = run.output_start if run.origin in ("agent", "tool") else 0  # It wrote those sources.
    is_whole = page.offset <= first and end >= page.length
    return Outcome(content + images, runs=[run.id], extent="whole" if is_whole else "preview")


def search_history(context: ToolContext, query: str) -> Outcome:
    session = context.session
    passages = history.search(session, query, limit=min(8, session.sizes.inline_chars // 400))
    if not passages:
        return Outcome(text_blocks("Nothing matches. Try fewer words, or other ones."))
    text = "\n\n".join(f"{found.id}, offset {found.offset}:\n{found.text}" for found in passages)
    runs = [found.id for found in passages if found.id in session.view.runs]
    return Outcome(text_blocks(text), runs=list(dict.fromkeys(runs)), extent="passages")


TOOLS = [
    Tool(
        "python",
        "Run code in the user's live IPython kernel. Returns its id, outputs and plots.",
        python,
        required={"code": TEXT},
        effect="changes kernel",
        replay="as code",
        preview=lambda context, code: Preview(code, "python"),
        core=True,
    ),
    Tool(
        "read_output",
        "Read the source and outputs of an execution (run-7), or the words of a turn (turn-2), "
        "in pages. offset and limit count characters.",
        read_output,
        required={"id": TEXT},
        optional={"offset": {"type": "integer", "minimum": 0}, "limit": COUNT},
        core=True,
    ),
    Tool(
        "search_history",
        "Find a phrase or keywords in every prompt, reply, source and output of the session, "
        "in view or not. Returns passages with ids and offsets.",
        search_history,
        required={"query": TEXT},
        core=True,
    ),
    Tool(
        "tool_search",
        "Load more tools: give their names with spaces between, or keywords and synonyms for "
        "what you need. The query * lists every name.",
        tool_search,
        required={"query": TEXT},
        core=True,
        lasting=True,
    ),
]
