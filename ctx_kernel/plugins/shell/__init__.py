"""The tool that runs a command, and the process that ends it if the kernel dies."""
