"""The two ways in which a model can take a step: by calling a tool, or by writing a code block.

The journal holds calls and results for both, so a session can change from one to the other.
`style` is their interface, and `fences` finds the Python in a reply.
"""

from ctx_kernel.context.calling.code_blocks import CodeBlocks
from ctx_kernel.context.calling.style import CallStyle
from ctx_kernel.context.calling.tool_calls import ToolCalls
from ctx_kernel.journal.records import Profile

_STYLES: dict[bool, CallStyle] = {True: ToolCalls(), False: CodeBlocks()}


def style_of(profile: Profile) -> CallStyle:
    return _STYLES[profile.calls_tools]
