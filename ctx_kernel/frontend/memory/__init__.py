"""The commands that `%memory` and `ctx-kernel memory` share."""
