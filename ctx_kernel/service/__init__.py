"""One object that does everything a user can ask for, whichever front end they ask through.

`Loader` is all that exists until the first magic. It then builds the `Service`, which puts the
workspace, its plugins and its drivers together. Before each operation the service catches up with
the notebook, and `intake` records the cells that are new.
"""
