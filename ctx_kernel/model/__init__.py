"""The models, behind one `protocol`. `anthropic_server` adapts the Messages API to it.

`connector` chooses the server, and a `Connection` knows its models and bills each request to a
session. `embedded` and `local` run a model on this machine. `side_jobs` bounds the requests
that the user did not ask for, and those in the background wait on the one `worker`.
"""
