"""Turn a saved notebook into something that needs no agent: a script, or a report for a reader.

`saved.py` reads the prompts and their recordings, `shown.py` finds what each step displayed, and
`doubts.py` says what a reader must be warned of. From those, `sections.py` lays out the report and
`report.py` has nbconvert write it. Nothing is run, and no model is asked.
"""
