"""A search for a class's name finds one class."""

import ast
from collections import Counter

from tests.conftest import REPOSITORY


def test_no_two_classes_share_a_name():
    files = [x for top in ("ctx_kernel", "memdir") for x in (REPOSITORY / top).rglob("*.py")]
    nodes = (node for file in files for node in ast.parse(file.read_bytes()).body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))

    assert counts and [name for name, count in counts.items() if count > 1] == []
