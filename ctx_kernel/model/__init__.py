"""The models, behind one `protocol`, whose requests have the shape of the Messages API.

`anthropic_server` sends them as they are. `openai_server` has `chat` or `responses` translate them,
and `hosted` holds what the two servers share. `connector` chooses the server, and a `Connection`
knows its models and bills each request to a session. `embedded` and `local` run a model on this
machine. `side_jobs` bounds the requests that the user did not ask for, and those in the background
wait on the one `worker`.
"""
