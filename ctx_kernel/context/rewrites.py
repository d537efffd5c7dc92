"""Apply the records that change what is already in view, such as a clearing or a compaction.

Thinking is signed against all that precedes it, so every rewrite drops it. And since the cache
is lost anyway, every rewrite also clears outdated results, and drops spent notices and drafts.
"""

from dataclasses import replace

from ctx_kernel.context import clear
from ctx_kernel.context.calling import terms
from ctx_kernel.context.items import (
    AssistantMessage,
    Item,
    Result,
    UserMessage,
    notice,
    text_blocks,
)
from ctx_kernel.context.state import State
from ctx_kernel.journal import records as r

# These say how things stand rather than what happened: a snip keeps them, a compaction renews them.
_STATE_TOPICS = {"variables", "summary", "pin"}
# These may state a rule as if it still held.
_STATING_RULES = {"prompt", "summary", "snip", "rule added"}
_STEADIEST_FIRST = ("AGENTS.md", "pin", "variables", "rules")
_EARLIER = text_blocks(notice("That was an earlier message. Answer only the next one."))
_CUT_SHORT = "\n[there is no room for the rest]\n</notebook>"


def rewrite(view: State, change: r.Rewrite) -> None:
    to_clear = {result.call for result in clear.cleared_by_server(view)}
    items = view.items
    match change:
        case r.Cleared():
            to_clear |= set(change.calls)
        case r.ImagesDropped():
            items = [_without_images(item, change.files) for item in items]
            view.pins = {run: _drop_images(pin, change.files) for run, pin in view.pins.items()}
        case r.MemoriesChanged():
            gone = set(change.memories)
            to_clear |= {x.call for x in view.results() if gone.intersection(x.memories)}
            rest = (
                x for x in items if isinstance(x, AssistantMessage) or gone.isdisjoint(x.memories)
            )
            items = _with_state_first(view, list(rest))
        case r.Snipped():
            items = _with_rules_first(view, _snipped(view, change))
        case r.Compacted():
            to_clear |= set(change.cleared)
            items = _with_rules_first(view, _compacted(view, change))
        case r.Undone() | r.Erased() | r.Rewound():
            view.variables = None  # The model may have lost its list of them, so send a new one.
    if isinstance(change, r.Cleared | r.Snipped | r.Compacted):
        view.undoable = [*view.undoable, view.position]
        items = _with_state_first(view, items)
    if isinstance(change, r.Snipped | r.Compacted | r.Erased) and view.rules.withdrawn:
        items = [_without_withdrawn(view, item) for item in items]  # The withdrawal may have gone.
    served = view.drafts() if view.outcome else view.drafts()[:-1]
    items = [item for item in items if item not in served]
    view.items = [kept for item in items if (kept := _swept(view, item, to_clear))]
    view.measured, view.measured_before_drafts, view.server_cleared = None, None, 0
    referenced = {block.get("tool_name") for block in view.content()}
    view.unreferenced_tools = view.loaded_tools - referenced


def drop_drafts(view: State) -> None:
    """Drop the answers that the last turn sent back, since they may hold false figures.

    All that came before the first of them stays as it is, in the cache and with its thinking.
    """
    if not (drafts := view.drafts()):
        return
    first = view.items.index(drafts[0])
    later = (item for item in view.items[first:] if item not in drafts)
    view.items = view.items[:first] + [kept for x in later if (kept := _without_thinking(x))]
    view.measured = view.measured_before_drafts
    if view.measured is None:
        rewrite(view, r.ThinkingDropped())


def drop_history(view: State) -> None:
    """Leave a small model how things stand, and the last exchange without its mistakes.

    It reads slowly, and follows an old meaning as readily as the current one.
    """
    prompts = [x for x in view.items if _topic(x) == "prompt"]
    turn = prompts[-1].turn if prompts else 0
    replies = [x for x in view.replies() if x.turn == turn and not (x.staged or x.unchecked)]
    steps = [x for x in replies if any(y.tool == "python" and not y.is_error for y in x.results)]
    kept: list[Item] = [*(x for x in prompts if x.turn == turn), *steps[-1:]]
    if replies and not replies[-1].results:
        kept.append(replies[-1])
    elif kept:
        kept.append(UserMessage(kept[-1].position, turn, "earlier", _EARLIER))
    lasting = [x for x in view.items if _topic(x) in ("variables", "pin")]
    if "variables" not in map(_topic, lasting):
        view.variables = None
    view.items = _with_state_first(view, lasting + kept)
    rewrite(view, r.ThinkingDropped())
    restate(view)


def drop_last_answer(view: State) -> None:
    """Once a definition has changed, a small model must not copy the work from before."""
    if old := [x for x in view.replies() if x.turn < view.turn or view.outcome]:
        mark = UserMessage(old[-1].position, old[-1].turn, "earlier", _EARLIER)
        rest = (x for x in view.items if x not in old[:-1] and _topic(x) != "earlier")
        view.items = [mark if x is old[-1] else x for x in rest]


def restate(view: State) -> None:
    """Put the latest variables and rules ahead of a small model's conversation.

    What changes least comes first, since its server rereads from the first token that differs.
    """
    variables = [x for x in view.items if _topic(x) == "variables"]
    items = [x for x in _with_rules_first(view, view.items) if x not in variables[:-1]]
    first = [x for topic in _STEADIEST_FIRST for x in items if _topic(x) == topic]
    rest = [x for x in items if x not in first]
    position = min((x.position for x in rest), default=view.position)
    view.items = [*(replace(x, position=position, turn=view.turn) for x in first), *rest]
    view.measured = view.measured_before_drafts = None


def _topic(item: Item) -> str:
    return item.topic if isinstance(item, UserMessage) else ""


def _swept(view: State, item: Item, to_clear: set[str]) -> Item | None:
    if isinstance(item, UserMessage):
        spent = item.topic == "cleared" or (item.pin and item.pin not in view.pins)
        return None if spent else item

    def swept(result: Result) -> Result:
        goes = result.call in to_clear or clear.is_outdated(view, result)
        return clear.stub(view, result) if goes and not result.cleared else result

    item = item.without_thinking()
    return replace(item, results=list(map(swept, item.results))) if item.blocks else None


def _without_thinking(item: Item) -> Item | None:
    if isinstance(item, UserMessage):
        return item
    return plain if (plain := item.without_thinking()).blocks else None


def _without_withdrawn(view: State, item: Item) -> Item:
    def struck(block: r.Block) -> r.Block:
        match block:
            case {"type": "text", "text": text}:
                return block | {"text": view.rules.struck_from(text, item.turn)}
            case {"type": "tool_use", "name": "scratchpad", "input": {"fact": str(fact)}}:
                return block | {"input": {"fact": view.rules.struck_from(fact, item.turn)}}
        return block

    if isinstance(item, AssistantMessage):
        return replace(item, blocks=list(map(struck, item.blocks)))
    is_stated = item.topic in _STATING_RULES
    return replace(item, content=list(map(struck, item.content))) if is_stated else item


def _with_rules_first(view: State, items: list[Item]) -> list[Item]:
    """Put the current list of rules first, in place of any earlier list."""
    rest = [x for x in items if not (isinstance(x, UserMessage) and x.topic == "rules")]
    in_state = not view.keeps_history
    listing = terms.listing(view.rules, view.variables or {}) if in_state else view.rules.listing()
    if not listing:
        return rest
    position = rest[0].position if rest else view.position
    return [UserMessage(position, view.turn, "rules", text_blocks(listing)), *rest]


def _with_state_first(view: State, items: list[Item]) -> list[Item]:
    """Put the latest state notice on each topic first, in place of all others on that topic."""
    rest = [
        item
        for item in items
        if not (isinstance(item, UserMessage) and item.topic in view.state_notices)
    ]
    position = rest[0].position if rest else view.position
    texts = {topic: latest.text for topic, latest in view.state_notices.items() if latest.text}
    fitted = _cut_to_fit(texts, view.sizes.state_notice_bytes).items()
    return [
        *(UserMessage(position, view.turn, topic, text_blocks(text)) for topic, text in fitted),
        *rest,
    ]


def _cut_to_fit(texts: dict[str, str], room: int) -> dict[str, str]:
    """Keep the short texts whole, and share the remaining bytes equally among the others."""
    fitted = dict(texts)
    for done, topic in enumerate(sorted(texts, key=lambda topic: len(texts[topic].encode()))):
        data, part = texts[topic].encode(), room // (len(texts) - done)
        if len(data) > part:
            fitted[topic] = data[:part].decode(errors="ignore") + _CUT_SHORT
        room -= min(len(data), part)
    return fitted


def _without_images(item: Item, files: list[str]) -> Item:
    if isinstance(item, UserMessage):
        return replace(item, content=_drop_images(item.content, files))
    results = [replace(x, content=_drop_images(x.content, files)) for x in item.results]
    return replace(item, results=results)


def _drop_images(content: list[r.Block], dropped_files: list[str]) -> list[r.Block]:
    [gone] = text_blocks("[an image was dropped here: the server would not take it]")
    return [gone if block.get("file") in dropped_files else block for block in content]


def _snipped(view: State, snip: r.Snipped) -> list[Item]:
    turns = range(snip.first_turn, snip.last_turn + 1)
    lasting = (
        _STATE_TOPICS
        | {"snip", "rule added", "rule withdrawn"}
        | ({"prompt"} if snip.keep_prompts else set())
    )
    if not snip.keep_prompts:
        view.snipped_prompts = view.snipped_prompts + [x for x in view.prompts if x[0] in turns]
        view.prompts = [(turn, text) for turn, text in view.prompts if turn not in turns]
    marker = (
        f"Turns {snip.first_turn} to {snip.last_turn} were snipped from view. "
        f"search_history and read_output (turn-{snip.first_turn}, …) still reach them."
    )
    going = {reply.turn for reply in view.replies()}
    noted = {fact for turn in going if turn in turns for fact in view.facts_of_turn.get(turn, ())}
    if facts := [fact for fact in view.scratchpad if fact in noted]:
        marker += "\n".join(["\nFrom your scratchpad:", *facts])
    items: list[Item] = []
    marked = False
    for item in view.items:
        if item.turn not in turns or (isinstance(item, UserMessage) and item.topic in lasting):
            items.append(item)
        elif not marked:
            items.append(UserMessage(item.position, item.turn, "snip", text_blocks(notice(marker))))
            marked = True
    return items


def _compacted(view: State, compaction: r.Compacted) -> list[Item]:
    view.variables, view.compacted_at = compaction.variables, view.position
    view.rules = replace(view.rules, left_out=frozenset(compaction.rules_left_out))
    if compaction.method == "summary":
        view.summary = r.Noted(compaction.summary, compaction.keep_from)
    head = UserMessage(compaction.keep_from - 1, view.turn, "summary", text_blocks(compaction.text))
    pins = [
        replace(head, topic="pin", content=content, pin=run) for run, content in view.pins.items()
    ]
    tail = [
        item
        for item in view.items
        if item.position >= compaction.keep_from
        and not (isinstance(item, UserMessage) and item.topic in _STATE_TOPICS)
    ]
    return [head, *pins, *tail]
