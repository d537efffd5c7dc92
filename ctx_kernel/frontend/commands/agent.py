"""Read the options and the prompt of `%%agent`."""

from ctx_kernel.errors import CtxError
from ctx_kernel.plugins.subagents.tools import ISOLATIONS
from ctx_kernel.python.options import AGENT_OPTIONS, FOR_A_SUBAGENT, split_options
from ctx_kernel.service.asking import AgentCommand, Delegation

_SWITCHES = {option for option, values in AGENT_OPTIONS.items() if not values}


def question_in(line: str, body: str) -> AgentCommand:
    options, start = split_options("%%agent", line, AGENT_OPTIONS)
    if not (prompt := f"{start}\n{body}".strip()):
        raise CtxError("The prompt is empty. Write it after `%%agent`, or on the lines below.")
    return AgentCommand(
        prompt,
        model=options.get("--model", [""])[0],
        yes="--yes" in options,
        plan="--plan" in options,
        fresh="--fresh" in options,
        by=options.get("--by", [""])[0],
        delegation=_delegation(options) if options.keys() & FOR_A_SUBAGENT else None,
        options=options,
        misplaced_option=_option_at_the_end(line, body),
    )


def _option_at_the_end(line: str, body: str) -> str:
    last = f"{line} {body}".split()[-1].lower()
    is_option = last == "--yes" or (last in _SWITCHES and not body.strip())
    return last if is_option and "--" not in line.split() else ""


def _delegation(options: dict[str, list[str]]) -> Delegation:
    def given(option: str) -> str:
        return options.get(option, [""])[0]

    def names(option: str) -> list[str]:
        return given(option).replace(",", " ").split()

    if "--background" not in options and "--isolation" not in options:
        raise CtxError(
            "--cwd, --variables and --bring-back are for a sub-agent. Add --background or "
            "--isolation."
        )
    if (isolation := given("--isolation").lower() or "none") not in ISOLATIONS:
        raise CtxError(f"There is no isolation {isolation!r}. Choose worktree or remote.")
    variables = names("--variables") if "--variables" in options else None
    return Delegation(
        "--background" in options, isolation, given("--cwd"), variables, names("--bring-back")
    )
