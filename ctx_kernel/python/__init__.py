"""Read source without running it: its magics, and what it reads, binds and defines."""
