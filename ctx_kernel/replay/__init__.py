"""Drive a turn of the workspace from a recording, with no model.

`AgentCell` looks up the recording of a prompt and has the `Replayer` play it. If there is none, it
records the turn that the model takes. `run_all` tells a Run All from a cell that is run on purpose.
"""
