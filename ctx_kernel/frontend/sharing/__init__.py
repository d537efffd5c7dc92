"""The kernel's end of `%context share`.

`listener` takes outside agents' calls on threads of its own, and `host` serves them on the kernel's
thread whenever no cell is running. No front end has sent a cell for such a call, so `turn_cell`
acts as if one had. Outputs, questions and edits then work as they do under `%%agent`.
"""
