"""benchmarks.answers through llama.cpp's Chat Completions, with the server's own defaults.

python -m benchmarks.answers_llama_cpp FILE.gguf dabench FOLDER
"""

import argparse
import os
from pathlib import Path

from benchmarks import answers
from ctx_kernel.model.local_child import _threads
from tests.llama_cpp import serving


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help="as for benchmarks.answers")
    options = parser.parse_args()
    with serving(options.model, 32_768, _threads()) as variables:
        os.environ.update(variables | {"CTX_KERNEL_MODEL": options.model.stem})
        answers.main(options.rest)


if __name__ == "__main__":
    main()
