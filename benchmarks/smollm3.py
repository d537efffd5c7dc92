"""Make the GGUF file that the answers were measured on: `python -m benchmarks.smollm3 OUT.gguf`.

It downloads SmolLM3-3B (6.2 GB) and writes 1.9 GB, with the model's own chat template.
"""

import sys

from tests.conversion import convert

if __name__ == "__main__":
    print(convert("HuggingFaceTB/SmolLM3-3B", sys.argv[1], "Q4_0"))
