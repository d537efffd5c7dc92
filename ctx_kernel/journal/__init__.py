"""What a session keeps on disk: its records and the full outputs.

`file` appends the typed `records` to a journal, one to a line, and `migration` reads those of an
older version. Records name each other by position, so erasing replaces a record and never removes
it. A run's source and outputs are too large for a record: `transcript` turns them into plain text,
and `store` keeps that in a file for each run.
"""
