"""Hand prompts to the magics untouched. IPython would take `?` for help and strip `>>>`."""

import re

_CELL_MAGIC = re.compile(r"\s*%%agent(?:\s+(.*?))?\s*")
_LINE_MAGIC = re.compile(r"(\s*)%(agent|compact|memory)\s+(.*?)\s*")


def keep_prompts_literal(lines: list[str]) -> list[str]:
    if not any("%" in line for line in lines):
        return lines
    first = next((n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    if magic := _CELL_MAGIC.fullmatch(lines[first]):
        body = "".join(lines[first + 1 :]) or "\n"  # IPython refuses an empty one
        return [f"get_ipython().run_cell_magic('agent', {magic[1] or ''!r}, {body!r})\n"]
    if lines[first].lstrip().startswith("%%"):
        return lines

    def literal(number: int, line: str) -> str:
        if not (magic := _LINE_MAGIC.fullmatch(line)):
            return line
        before = "".join(lines[:number])
        if before.count('"""') % 2 or before.count("'''") % 2:  # inside a string
            return line
        return f"{magic[1]}get_ipython().run_line_magic({magic[2]!r}, {magic[3]!r})\n"

    return [literal(number, line) for number, line in enumerate(lines)]
