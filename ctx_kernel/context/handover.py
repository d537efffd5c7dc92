"""Word the standing instructions for a sub-agent."""

from ctx_kernel.context import rule_reading, rules
from ctx_kernel.context.definitions import source, with_bases
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View

_SINCE = "The user's later messages. Follow any change to those instructions, and ignore the rest."


def standing_instructions(view: View, meter: Meter) -> str:
    """The unread prompts are handed over too, since one of them may have withdrawn a rule."""
    held = [rule for rule in view.rules.in_force if rule.number not in view.rules.left_out]
    later = [f"- {view.rules.struck_from(text, turn)}" for turn, text in rule_reading.unread(view)]
    if meter.text(view, "\n".join(later)) > view.sizes.rules:
        held, later = [rule for rule in held if rule.by_hand], []
    if not held:
        return ""
    listed = [f"- {rules.worded(x)}" for x in held]  # Turn numbers would clash with its own.
    if defined := with_bases(view.rules.definitions, view.rules.definitions):
        listed += ["If your kernel lacks the definitions, run this first:", *map(source, defined)]
    return "\n".join([rules.HEADING, *listed, *([_SINCE, *later] if later else [])])


def after_withdrawal(view: View, meter: Meter) -> str:
    """Word the list for a sub-agent that is at work already."""
    listing = standing_instructions(view, meter) or "None are left."
    return f"The user has withdrawn a standing instruction. This replaces the list.\n{listing}"
