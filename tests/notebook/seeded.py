"""What the property tests share. CTX_TEST_SEEDS=50 runs fifty seeds of each."""

import os
import random
import re
from string import ascii_lowercase

SEEDS = range(int(os.environ.get("CTX_TEST_SEEDS", 4)))


def marked_in(text):
    return list(dict.fromkeys(re.findall(r"zq[a-z]{8}jx", text)))


class Dice(random.Random):
    def word(self):
        """One that occurs nowhere by chance, and does not look like a credential."""
        return f"zq{''.join(self.choices(ascii_lowercase, k=8))}jx"

    def steps(self, weights, count):
        """Each is printed as it begins, so that a failed test shows them."""
        for step in self.choices(list(weights), list(weights.values()), k=count):
            print(step.__name__)
            yield step
