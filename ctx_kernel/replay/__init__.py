"""Record each answered turn, and run it again with no model."""
