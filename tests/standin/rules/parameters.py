"""Rules about a request's settings."""

from ..cache import ttl_of
from ..clearing import CLEAR_TOOL_USES
from ..script import Violation

EDITING_BETA = "context-management-2025-06-27"
BINDING_BETA = "thinking-binding-controls-2026-08-01"
UPDATES_BETA = "thinking-display-updates-2026-08-18"
PARAMETERS = {
    *("model", "messages", "system", "tools", "tool_choice", "max_tokens", "stream", "thinking"),
    *("output_config", "stop_sequences", "cache_control", "context_management", "diagnostics"),
    *("metadata", "service_tier", "speed", "inference_geo"),
}


def no_sampling_parameters(prompt):
    for name in ("temperature", "top_p", "top_k"):
        if name in prompt.body:
            raise Violation(f"`{name}` is not supported in this API version.")


def no_unknown_parameters(prompt):
    if extra := prompt.body.keys() - PARAMETERS:
        raise Violation(f"{min(extra)}: Extra inputs are not permitted")


def output_fits_the_model(prompt):
    asked, limit = prompt.body.get("max_tokens", 0), prompt.model.max_output
    if asked > limit:
        raise Violation(
            f"max_tokens: {asked} > {limit}, which is the maximum allowed number of output tokens"
        )


def tool_choice_is_not_forced(prompt):
    forced = (prompt.body.get("tool_choice") or {}).get("type") in ("tool", "any")
    if forced and not prompt.model.forced_tools:
        raise Violation('tool_choice: type "tool" and "any" are not supported for this model.')


def thinking_type_suits_the_model(prompt):
    kind = prompt.thinking["type"]
    if kind in prompt.model.thinking_types:
        return
    if kind == "adaptive":
        raise Violation("adaptive thinking is not supported on this model")
    message = f'"thinking.type.{kind}" is not supported for this model.'
    if kind != "between_tools":
        message += (
            ' Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
        )
    raise Violation(message)


def top_efforts_need_thinking(prompt):
    kind = prompt.thinking["type"]
    limited = kind in ("disabled", "between_tools") and prompt.effort in ("xhigh", "max")
    if limited and not prompt.model.stops_thinking_at_any_effort:
        raise Violation(f'"thinking.type.{kind}" is not supported at effort "{prompt.effort}".')


def block_binding_needs_its_beta(prompt):
    allowed = BINDING_BETA in prompt.betas and prompt.thinking["type"] != "disabled"
    if "block_binding" in prompt.thinking and not allowed:
        kind = prompt.thinking["type"]
        raise Violation(f"thinking.{kind}.block_binding: Extra inputs are not permitted")


def progress_updates_need_their_beta(prompt):
    if prompt.thinking.get("display") == "updates" and UPDATES_BETA not in prompt.betas:
        raise Violation("thinking.adaptive.display: Input should be 'summarized' or 'omitted'")


def context_management_needs_its_beta(prompt):
    if prompt.body.get("context_management") and EDITING_BETA not in prompt.betas:
        raise Violation("context_management: Extra inputs are not permitted")


def edits_are_ones_the_stand_in_applies(prompt):
    """Not a rule of the API: ignoring an edit would let a test pass for the wrong reason."""
    for edit in (prompt.body.get("context_management") or {}).get("edits", []):
        keeps_all = edit["type"] == "clear_thinking_20251015" and edit.get("keep") == "all"
        if edit["type"] != CLEAR_TOOL_USES and not keeps_all:
            raise Violation(f"the stand-in does not implement `{edit['type']}`")


def at_most_four_breakpoints(prompt):
    if (found := len(_ttls(prompt))) > 4:
        raise Violation(f"A maximum of 4 blocks with cache_control may be provided. Found {found}.")


def long_lived_breakpoints_come_first(prompt):
    ttls = _ttls(prompt)
    if ttls != sorted(ttls, reverse=True):
        raise Violation(
            "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"
        )


def _ttls(prompt):
    holders = [*prompt.tools, *(block for _, block in prompt.nested_blocks), prompt.body]
    return [ttl for ttl in map(ttl_of, holders) if ttl]


RULES = (
    no_sampling_parameters,
    no_unknown_parameters,
    output_fits_the_model,
    tool_choice_is_not_forced,
    thinking_type_suits_the_model,
    top_efforts_need_thinking,
    block_binding_needs_its_beta,
    progress_updates_need_their_beta,
    context_management_needs_its_beta,
    edits_are_ones_the_stand_in_applies,
    at_most_four_breakpoints,
    long_lived_breakpoints_come_first,
)
