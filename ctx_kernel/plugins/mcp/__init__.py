"""The tools of the user's MCP servers. `entries` reads their settings, and `client` runs one."""
