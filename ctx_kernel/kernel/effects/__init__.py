"""See what a run reads and writes outside the kernel: files, tables, the network and programs.

`hooks.py` wraps the functions that reach those, from the tables in `files.py`, `databases.py` and
`outside.py`. A wrapper says what its call is about to do, and the run's `Watch` asks about it if
it must, lets the call go ahead, and notes it. Between runs a wrapper only passes its call on.
`sql.py` names the tables in a statement, and `drivers.py` tells which database each is in.

There is no audit hook. One could never be removed, would make `id()` seven times slower in every
later cell, and would still miss Polars, Arrow and DuckDB, which open their files in native code.
"""
