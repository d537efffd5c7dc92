"""What must not be stored or sent: private cells, what came of them, and credentials.

`origins` is the rule for which variables came from a private cell, and `variables` applies it to
the live kernel. `guesses` applies it to code alone, for files and saved outputs. `outputs`
withholds what open cells show of such variables, and asks the user about it.

`private_cells` follows the notebook. It sets the session's masks, and has `erasing` remove what was
stored before a cell became private. `gate` runs that before and after every request. To erase, we
find copies of the cell's text with `quotations`, and what was said of its variables with
`descriptions`; `scrubbing`, `recordings` and `memories` then take them out. `notebooks`,
`tracebacks` and `reports` apply the same rules to saved notebooks, for tools and for exports.
"""
