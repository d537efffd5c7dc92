"""Draw the session in plain text, which every front end shows and none interprets."""

import time
from collections import defaultdict

from ctx_kernel.context import breakdown
from ctx_kernel.context.bill import Bill
from ctx_kernel.journal import records as r
from ctx_kernel.session.session import Session
from ctx_kernel.workspace import pins

_WIDTH = 40
_MOST_ROUNDS = 72
_HEIGHTS = "▁▂▃▄▅▆▇█"
_MARKS = {r.Cleared: "c", r.Snipped: "s", r.Compacted: "C"}


def overview(session: Session) -> str:
    view = session.view
    if view.profile.is_outside:
        parts = [f"{view.profile.model} keeps its own context, which cannot be seen from here."]
    else:
        parts = [_by_kind(session), _by_round(session.records)] if view.turn else []
    if Bill.of(session.records).requests:  # a sub-agent's may come before any turn
        parts.append(_by_source(session.records))
    if view.pins:
        lines = [f"  {run}  {pins.lacks(session, view.runs[run])}".rstrip() for run in view.pins]
        parts.append("\n".join(["Pinned:", *lines]))
    if waiting := [view.runs[run] for run in view.unshown if run not in view.outdated]:
        lines = [f"  {run.id}: {run.gist}" for run in waiting[-20:]]
        parts.append("\n".join([f"To be sent with the next prompt ({len(waiting)}):", *lines]))
    parts.append(f"Stored in {session.folder.path}")
    return "\n\n".join(filter(None, parts))


def requests(records: list[r.Record]) -> str:
    bills = _bills_by_request(records)
    rows = [f"{'':>4}  {'when':<12}  {'source':<8}  {'tokens':>9}  cached  {'cost':>8}  model"]
    sent = [(at, record) for at, record in enumerate(records) if isinstance(record, r.Sent)]
    if not sent:
        return "Nothing has been sent."
    for number, (position, record) in enumerate(sent, 1):
        bill = Bill.of(bills[position])
        when = time.strftime("%b %d %H:%M", time.localtime(record.at))
        usage = f"{bill.input_tokens:>9,}  {bill.cache_share:>6.0%}  {bill.cost:>8}"
        usage = usage if bill.requests else "" if record.source == "outside" else "no reply"
        rows.append(f"{number:>4}  {when}  {record.source:<8}  {usage:>27}  {record.model}")
    return "\n".join([*rows, "", "`%context sent N` shows one as it left."])


def _by_kind(session: Session) -> str:
    size, budget, threshold = session.size(), session.view.profile.budget, session.sizes.threshold
    pieces = breakdown.pieces(session.view, session.meter)
    tokens = {kind: sum(p.tokens for p in pieces if p.kind == kind) for kind in breakdown.KINDS}
    tokens["free"] = max(0, budget - size)
    largest = sorted(pieces, key=lambda piece: -piece.tokens)[:5]
    return "\n".join(
        [
            f"{session.view.profile.model}: {size:,} of {budget:,} tokens in view; "
            f"compacts at {threshold:,}",
            *(
                f"  {kind:<17}{count:>8,}  {_bar(count / budget)}".rstrip()
                for kind, count in tokens.items()
            ),
            "",
            "Largest",
            *(f"  {piece.tokens:>8,}  {piece.label}" for piece in largest),
        ]
    )


def _bar(share: float) -> str:
    return "█" * round(share * _WIDTH) or "▏" * (share > 0)


def rounds(
    records: list[r.Record], names: dict[type[r.Rewrite], str]
) -> list[tuple[int, int, str]]:
    """List each request's turn, its tokens, and the name of any rewrite just before it.

    The last entry, with no tokens, stands for the request that is yet to be sent.
    """
    found, event, server_cleared, turn = [], "", 0, 0
    for record in records:
        if isinstance(record, r.TurnStarted):
            turn += 1
        elif isinstance(record, r.Measured):
            if not event and record.server_cleared > server_cleared:
                event = names[r.Cleared]
            found.append((turn, record.tokens, event))
            event, server_cleared = "", record.server_cleared
        elif isinstance(record, r.Rewrite):
            event, server_cleared = names.get(type(record), event), 0
    return [*found, (turn, 0, event)]


def _by_round(records: list[r.Record]) -> str:
    sent = [(tokens, mark or " ") for _, tokens, mark in rounds(records, _MARKS)[:-1]]
    if not (shown := sent[-_MOST_ROUNDS:]):
        return ""
    peak = max(tokens for tokens, _ in shown)
    chart = "".join(_HEIGHTS[tokens * (len(_HEIGHTS) - 1) // peak] for tokens, _ in shown)
    lines = [f"By round (the last {len(shown)}; peak {peak:,} tokens)", f"  {chart}"]
    if marks := "".join(mark for _, mark in shown).rstrip():
        lines += [f"  {marks}", "  c cleared, s snipped, C compacted"]
    return "\n".join(lines)


def _by_source(records: list[r.Record]) -> str:
    billed: dict[str, list[r.Billed]] = defaultdict(list)
    for position, bills in _bills_by_request(records).items():
        if isinstance(sent := records[position], r.Sent):
            billed[sent.source] += bills
    totals = {source: Bill.of(bills) for source, bills in billed.items()}
    totals["total"] = Bill.of(records)
    rows = (
        f"  {source:<9}{bill.cost:>13}{bill.requests:>6} requests{bill.cache_share:>6.0%} cached"
        for source, bill in totals.items()
    )
    return "\n".join(["Cost", *rows])


def _bills_by_request(records: list[r.Record]) -> dict[int, list[r.Billed]]:
    bills: dict[int, list[r.Billed]] = defaultdict(list)
    for record in records:
        if isinstance(record, r.Billed):
            bills[record.sent].append(record)
    return bills
