"""A scripted judge of memories."""

import json
import re

from tests.standin import say


def pairs_in(request):
    """Map each pair's label in a request to its two texts."""
    texts = dict(re.findall(r'<memory number="(\d+)">\n(.*?)\n</memory>', request.text, re.S))
    labels = re.findall(r"(\d+)-(\d+)", request.text.rpartition("Pairs: ")[2])
    return {f"{a}-{b}": frozenset([texts[a], texts[b]]) for a, b in labels}


def judge(*disagreeing):
    """Say that these pairs of texts disagree, and that no others do."""
    known = set(map(frozenset, disagreeing))
    return lambda request: say(json.dumps({k: x in known for k, x in pairs_in(request).items()}))
