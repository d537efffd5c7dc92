"""See what a run reads and writes outside the kernel: files, tables, the network and programs."""
