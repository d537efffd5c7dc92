"""Turn a cell's rich output into something that a model can read.

`reading.parts_of` turns a display's bundle into text, pictures, charts, and notes of what only the
user can see. `html.py` and `tables.py` read HTML, and `charts/` describes each library's charts
from their specifications. Nothing here imports the library that made an output, so a saved notebook
reads the same on any machine. Only `drawing.py` uses optional libraries, in a process of its own.
"""

MARK = "application/vnd.ctx-kernel.export_marks+json"  # of a display that shows nothing
