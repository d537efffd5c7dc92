"""The memory commands, shared by `%memory` and `ctx-kernel memory`.

`commands` defines them with click, and each returns the text to show. `line` splits a magic's line
into their arguments, `reports` lays out their tables, and `repeats` makes it harmless to run a line
again.
"""
