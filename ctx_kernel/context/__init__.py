"""Make a request from a journal's records, and decide what to drop when it grows too large.

`View` folds a journal's records into the `State` of the conversation, and `request` turns that into
the body of a request. Between rewrites the view grows only at its end, which keeps the prompt cache
valid. When it outgrows its budget, `clear`, `snip`, `notes` and `summary` each propose a rewrite.
They are the rungs of a "ladder", cheapest first. A rewrite is one more record, which `rewrites`
applies. Nothing here does I/O or reads a clock, so the same records always give the same request.
"""
