"""One object that does everything a user can ask for, whichever front end they ask through.

`Loader` is all that exists until the first magic. It then builds the `Service`, whole, and has it
catch up with the notebook before each operation: `feed` keeps the notebook object current,
`privacy` erases what has become private, and `intake` records what is new.
"""
