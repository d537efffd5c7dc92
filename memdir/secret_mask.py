"""The text that stands in for a secret."""

MASK = "[masked]"
