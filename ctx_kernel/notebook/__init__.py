"""The notebook as a document: its cells in order, their identity, and which are private.

We learn of it from the live page, the saved file, and the cells that the kernel runs. Each
gives `Cell`s. `document.Notebook` works out which of them are the same cell and gives that a key,
which is what the journal stores. `ancestry` decides which session a notebook continues.
"""
