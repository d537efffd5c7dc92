"""Sub-agents: a task goes to a child with a journal of its own, and a report comes back.

`plugin` launches a `Child`, which runs the usual loop in the user's kernel or in one of its own, in
the foreground or on a thread. The parent's journal gets a `Delegated` record at each change of the
task, and a copy of each request's cost. When the task has ended, its variables are brought back on
the main thread, its steps are stored as one run of the parent's, and the model gets its report.
`repeat` runs recorded steps again with no model.
"""
