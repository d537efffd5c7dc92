"""Have the side model judge which memories disagree. The user settles those that do.

The reply holds only a yes or a no for each pair, so no word of a private memory can reach a file
through it.
"""

from itertools import islice

from ctx_kernel.model.side_jobs import Job, SideModel
from ctx_kernel.plugins.memory.side import UnusableReply, ask_for_json
from ctx_kernel.plugins.memory.wording import inert
from memdir import Memory, MemoryDir
from memdir.verdicts import Pair

JUDGE = Job("judge", "Comparing memories", "those that disagree are not pointed out", 1500)
_SCHEMA = {"type": "object"}
_MOST_PAIRS = 60
_MOST_TOKENS = 20_000
_PAIR_TOKENS = 12  # what one pair adds to a request, and to its reply


def judge_some(side: SideModel, store: MemoryDir) -> bool:
    """Judge as many waiting pairs as one request holds. Return whether there were any."""
    verdicts = store.verdicts()
    room = min(_MOST_TOKENS, side.room(JUDGE))
    most = min(_MOST_PAIRS, side.profile.window // 4 // _PAIR_TOKENS // 2)

    def size(memory: Memory) -> int:
        return side.size(_numbered(side, memory, _MOST_PAIRS)) + _PAIR_TOKENS

    numbers: dict[Memory, int] = {}
    asked: dict[str, Pair] = {}
    fitting = (pair for pair in verdicts.candidates() if sum(map(size, pair)) <= room)
    left = room
    for pair in islice(fitting, most):
        left -= sum(_PAIR_TOKENS if memory in numbers else size(memory) for memory in pair)
        if left < 0:
            break
        first, second = sorted(numbers.setdefault(memory, len(numbers) + 1) for memory in pair)
        asked[f"{first}-{second}"] = pair
    answer = {}
    if asked:
        memories = [_numbered(side, memory, number) for memory, number in numbers.items()]
        material = "\n".join([*memories, f"Pairs: {', '.join(asked)}"])
        answer = ask_for_json(side, JUDGE, material, _SCHEMA)
    given = {pair: answer[key] for key, pair in asked.items() if isinstance(answer.get(key), bool)}
    verdicts.record(given)
    if len(given) < len(asked):
        raise UnusableReply(f"{side.profile.model} left some pairs of memories without a verdict.")
    return bool(asked)


def _numbered(side: SideModel, memory: Memory, number: int) -> str:
    """Give only the text, since a verdict is kept for as long as the text stays the same."""
    return f'<memory number="{number}">\n{inert(side.session, memory.body)}\n</memory>'
