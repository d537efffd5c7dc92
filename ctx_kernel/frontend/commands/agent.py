"""`%%agent`: one turn."""

from ctx_kernel.agent.agent import Request
from ctx_kernel.agent.loop import Turn
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.arguments import split_options
from ctx_kernel.frontend.commands import tasks
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.replay.cell import AgentCell
from ctx_kernel.service.workspace import Workspace

OPTIONS = {"--model": "M", "--yes": "", "--plan": "", "--fresh": ""} | tasks.OPTIONS
_MOST_NAMES = 12


def run(workspace: Workspace, user: CellUser, line: str, body: str) -> None:
    options, start = split_options("%%agent", line, OPTIONS)
    cell, prompt = workspace.recorder.current, f"{start}\n{body}".strip()
    if not prompt:
        raise CtxError("The prompt is empty. Write it after `%%agent`, or on the lines below.")
    if workspace.privacy.covers_cell(cell):
        raise CtxError("This cell is private, so nothing was sent. Ask in a cell that is not.")
    [model] = options.get("--model", [""])
    asked = AgentCell(workspace, user, prompt, options)
    if asked.replay():
        return
    request = Request(prompt, asked.key, model, yes="--yes" in options, plan="--plan" in options)
    if options.keys() & tasks.OPTIONS:
        tasks.delegate(workspace, user, request, options, asked)
        return

    workspace.kernel.changes = {}
    turn = workspace.agent.begin(workspace.session, workspace.kernel, user, request)
    try:
        with asked.recording(turn):
            turn.run()
    finally:
        user.end_stream()
        workspace.pass_on_news(user)
        user.tell(_footer(turn, workspace.kernel.changes))
        if turn.approval.proposed:
            workspace.shell.set_next_input("\n\n".join(turn.approval.proposed))


def _footer(turn: Turn, changes: dict[str, str]) -> str:
    bill = turn.bill
    parts = [
        f"turn {turn.context.session.view.turn}",
        f"{turn.steps} step{'s' * (turn.steps != 1)}",
        f"{bill.input_tokens:,} tokens in, {bill.output_tokens:,} out",
        f"{bill.cache_share:.0%} cached",
        bill.cost,
    ]
    for how in ("new", "changed"):
        if names := [name for name, change in changes.items() if change == how]:
            more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
            parts.append(f"{how}: {', '.join(names[:_MOST_NAMES])}{more}")
    return " · ".join(parts)
