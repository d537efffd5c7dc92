"""Definitions: standing instructions that have code.

The journal holds them, as `Defined` records in the list of rules. `keeper` changes that list, and
`binding` makes the kernel follow it. The model proposes one with the tool in `tools`, which shows
its `effect` before the user is asked. `uses` finds those that an answer rests on, with
`bypassing` to tell whether its code went round an exclusion. `sharing` keeps them in project
memory, in the form that `files` reads and writes.
"""
