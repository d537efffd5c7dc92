"""The notebook on screen: its `outline`, `tools` to edit it, and `attachments` to a prompt."""
