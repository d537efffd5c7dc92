"""What checking 1,000 source files adds to a prompt: python -m benchmarks.sources

Each prompt is timed in a real kernel, in a notebook that has read the files and in one that has
not. The files are of 50 kB each.
"""
