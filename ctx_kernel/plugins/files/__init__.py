"""Tools that find, read and write files. `paths` and `contents` say what is closed to them."""
