"""What the agent knows, kept live for JupyterLab's sidebar and for `%context panel`."""
