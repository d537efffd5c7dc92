"""Where turns are taken, by whoever drives them: our loop, a recording or a test.

`Workspace.begin` opens a `Turn`, and tells the conversation what is new in the notebook. The driver
then makes calls. `tools.calls` takes each the same way: it checks the input, shows a preview, has
`approval` decide, runs the tool and stores its output. The driver ends the turn, and `rewinding`
can take it back. None of this needs a model. Further tools and notices come from a `Plugin`.
"""
