"""Recall and speed of memory search: python benchmarks/memory.py [RECALL_JSON]

The file holds a list of projects, each with `memories` (file name to text) and `questions`
(`query`, and the `relevant` file names). Without one, the data is generated, which is good for
timing but says little about recall.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import accumulate, cycle, islice
from pathlib import Path
from typing import Any

from memdir import MemoryDir

Project = dict[str, Any]

FIRST_SEARCH = "import sys, memdir; assert memdir.MemoryDir(sys.argv[1]).search(sys.argv[2])"
TOPIC_FILE = """---
name: Note {number}
description: What was learnt in step {number}
type: project
tags: [batch-{batch}, notes]
author: analyst-a
date: 2026-03-01
format: 1
---

{body}
"""


def generate() -> list[Project]:
    """Notes of 80 words with Zipf's frequencies; a question takes five words from one note."""
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("abcdefgiklmnoprstu", k=7)) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    notes = {f"{n}.md": chance.choices(vocabulary, cum_weights=weights, k=80) for n in range(5000)}
    questions = [
        {"query": " ".join(chance.sample(notes[file], 5)), "relevant": [file]}
        for file in chance.sample(list(notes), 100)
    ]
    return [{"memories": {f: " ".join(note) for f, note in notes.items()}, "questions": questions}]


def fill(folder: Path, files: dict[str, str]) -> MemoryDir:
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return MemoryDir(folder)


def measure_recall(projects: list[Project], scratch: Path) -> None:
    shares = []
    for number, project in enumerate(projects):
        store = fill(scratch / f"project-{number}", project["memories"])
        for question in project["questions"]:
            found = {memory.path.name for memory in store.search(question["query"])}
            relevant = set(question["relevant"])
            shares.append(len(found & relevant) / len(relevant))
    print(f"recall@5: {100 * statistics.mean(shares):.1f} over {len(shares):,} questions")


def measure_speed(projects: list[Project], scratch: Path, size: int) -> None:
    bodies = cycle(text for project in projects for text in project["memories"].values())
    files = {
        f"note-{number}.md": TOPIC_FILE.format(number=number, batch=number % 50, body=body)
        for number, body in enumerate(islice(bodies, size))
    }
    store = fill(scratch / "large", files)
    queries = [question["query"] for question in projects[0]["questions"][:100]]
    print(f"{size:,} memories, {sum(map(len, files.values())) / 1e6:.1f} MB")

    first = []
    for query in queries[:3]:
        started = sum(os.times()[2:4])
        subprocess.run([sys.executable, "-c", FIRST_SEARCH, store.path, query], check=True)
        first.append(sum(os.times()[2:4]) - started)
    print(f"first search, in a new process: median {statistics.median(first):.2f} s of CPU")

    store.search(queries[0])
    warm = []
    for query in queries:
        started = time.process_time()
        store.search(query)
        warm.append(1000 * (time.process_time() - started))
    median, high = statistics.median(warm), statistics.quantiles(warm, n=20)[-1]
    print(f"warm search: median {median:.0f} ms of CPU, 95th percentile {high:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--memories", type=int, default=5000, help="the size of the timed folder")
    arguments = parser.parse_args()
    projects = json.loads(arguments.data.read_bytes()) if arguments.data else generate()
    with tempfile.TemporaryDirectory() as scratch:
        measure_recall(projects, Path(scratch))
        measure_speed(projects, Path(scratch), arguments.memories)


if __name__ == "__main__":
    main()
