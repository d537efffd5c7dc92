"""Put a run's accesses into the user's terms, as done or as about to be done."""

from collections.abc import Iterable

from ctx_kernel.journal.accesses import Access

# What was done, and what a step is about to do. Any other action is "may have changed".
_WORDS = {
    ("file", "read"): ("read {}", "read {}"),
    ("file", "created"): ("wrote {}", "write {}"),
    ("file", "overwritten"): ("overwrote {}", "overwrite {}"),
    ("file", "appended"): ("appended to {}", "append to {}"),
    ("file", "updated"): ("changed {}", "change {}"),
    ("file", "deleted"): ("deleted {}", "delete {}"),
    ("file", "moved"): ("moved {}", "move {}"),
    ("module", "read"): ("imported {}", "import {}"),
    ("table", "read"): ("read {}", "read {}"),
    ("table", "created"): ("{}: created{with_rows}", "create {}"),
    ("table", "ensured"): ("{}: created unless it existed", "create {}"),
    ("table", "overwritten"): ("{}: made anew{with_rows}", "create or replace {}"),
    ("table", "appended"): ("{}: {rows} inserted", "insert rows into {}"),
    ("table", "updated"): ("{}: {rows} updated", "update rows of {}"),
    ("table", "deleted"): ("{}: {rows} deleted", "delete rows from {}"),
    ("table", "dropped"): ("{}: dropped", "drop {}"),
    ("table", "altered"): ("{}: altered", "alter {}"),
    ("network", "read"): ("fetched from {}", "fetch from {}"),
    ("network", "sent"): ("sent a message to {}", "send a message to {}"),
    ("network", "unknown"): ("connected to {}", "connect to {}"),
    ("program", "unknown"): ("ran {}", "run {}"),
}
_UNKNOWN = ("may have changed {}", "do something that may change {}")
_UNNAMED = {"table": "a table", "network": "a server", "program": "a program"}


def described(access: Access, folder: str = "") -> str:
    """As in "orders: 22 rows deleted". A path inside `folder` is given from there."""
    count = access.rows
    rows = "rows" if count is None else "1 row" if count == 1 else f"{count:,} rows"
    words = _WORDS.get((access.kind, access.action), _UNKNOWN)[0]
    return words.format(_name(access, folder), rows=rows, with_rows=f" with {rows}" * bool(count))


def intended(access: Access, folder: str = "") -> str:
    """As in "delete rows from orders in shop.db"."""
    words = _WORDS.get((access.kind, access.action), _UNKNOWN)[1].format(_name(access, folder))
    is_placed = access.database and not access.in_memory
    return f"{words} in {_within(folder, access.database)}" if is_placed else words


def writes(accesses: Iterable[Access], folder: str = "") -> list[str]:
    """Describe the writes, with those that no rewind undoes ahead of the files."""
    found = sorted((x for x in accesses if x.writes), key=lambda x: x.kind == "file")
    return list(dict.fromkeys(described(x, folder) for x in found))


def _name(access: Access, folder: str) -> str:
    return _within(folder, access.name) or _UNNAMED.get(access.kind, "a file")


def _within(folder: str, path: str) -> str:
    is_inside = folder and path.startswith((f"{folder}/", f"{folder}\\"))
    return path[len(folder) + 1 :] if is_inside else path
