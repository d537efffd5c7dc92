"""The magics, the sidebar and the terminal.

They read what the user wrote or clicked into one of the service's operations, and show what comes
back. They decide nothing themselves.
"""
