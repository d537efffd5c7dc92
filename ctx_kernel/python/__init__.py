"""What a piece of source reads, binds and defines, found without running it."""
