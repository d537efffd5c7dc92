"""Record each answered turn, and run it again with no model.

A recording travels in its answer's output, and the `RecordingStore` keeps a copy in the journal.
`AgentCell` looks one up and has the `Replayer` play it, or else records the turn that follows. A
signature tells the user's own recordings from code that came from elsewhere.
"""
