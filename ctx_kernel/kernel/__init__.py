"""The part that knows IPython.

The `Recorder` listens to the user's cells and only collects. `LiveKernel` runs the agent's code in
the user's namespace and describes its variables.
"""
