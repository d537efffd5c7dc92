"""Tools that look into a variable, and reach its earlier versions and the code that made it."""
