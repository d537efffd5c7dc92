"""Abilities beyond running code. Each `Plugin` offers tools and adds notices to a turn."""
