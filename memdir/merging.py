"""Compare and join the front matter of the two sides that a merge left in one topic file."""

from memdir import frontmatter
from memdir.frontmatter import as_list
from memdir.text import join_lines, sides, split_lines, styled_like

_LISTS = ("tags", "editors", "agrees", "seals")
_CREDIT = ("date", "editors")  # If the sides have different texts, these belong to one of them.


def differences(source: str) -> tuple[str, ...]:
    """Return, for each side, the entries of its front matter that the other side lacks."""
    first, second = (frontmatter.entries(block) for block in _blocks(source))
    return tuple(
        "".join(entry for key, entry in own.items() if entry != other.get(key)).rstrip()
        for own, other in ((first, second), (second, first))
    )


def clashes(source: str) -> list[str]:
    """List the keys for which the sides have values that cannot both be kept."""
    if len(blocks := _blocks(source)) == 1:
        return []
    ours, theirs = map(frontmatter.read, blocks)

    def clash(key: str) -> bool:
        one, other = ours[key], theirs[key]
        if key == "data":
            one, other = frontmatter.as_table(one), frontmatter.as_table(other)
            return any(other.get(file, one[file]) != one[file] for file in one)
        return key not in (*_LISTS, "date") and one != other

    return [key for key in ours if key in theirs and clash(key)]


def joined(source: str, kept: int) -> str:
    """Return the file with all that both sides hold. Side `kept` decides the text and clashes."""
    if len(both := sides(source)) == 1:
        return source
    (block, body), (other_block, other_body) = map(frontmatter.split, (both[kept], both[1 - kept]))
    own, other = frontmatter.read(block), frontmatter.read(other_block)
    taken = {
        key: entry
        for key, entry in frontmatter.entries(other_block).items()
        if body == other_body or key not in _CREDIT
    }
    comments = [x for x in split_lines(other_block) if x.startswith("#") and x not in block]
    block += join_lines(comments) + "".join(taken[key] for key in taken if key not in own)
    united: dict[str, object] = {}
    for key in (key for key in taken if key in own and own[key] != other[key]):
        if key in _LISTS:
            united[key] = list(dict.fromkeys(as_list(own[key]) + as_list(other[key])))
        elif key == "data":
            united[key] = frontmatter.as_table(other[key]) | frontmatter.as_table(own[key])
        elif key == "date":
            dates = (frontmatter.as_date(str(side[key])) for side in (own, other))
            united[key] = max(filter(None, dates), default=own[key])
    return styled_like(source, frontmatter.write(block, united, body) if block else both[kept])


def _blocks(source: str) -> list[str]:
    return [frontmatter.split(side)[0] for side in sides(source)]
