"""Every size, as a function of the budget. The plain numbers are those for 200,000 tokens."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    budget: int

    def scaled(self, at_full_budget: int, floor: int = 0) -> int:
        return max(floor, at_full_budget * min(self.budget, 200_000) // 200_000)

    def share(self, percent: int) -> int:
        return self.budget * percent // 100

    @property
    def inline_chars(self) -> int:
        """A longer output is sent as a preview."""
        return min(8000, max(800, self.budget // 8))

    @property
    def page_chars(self) -> int:
        return min(32_000, max(800, self.budget // 6))

    @property
    def output_reserve(self) -> int:
        return self.scaled(20_000, floor=min(1024, self.budget // 8))

    @property
    def threshold(self) -> int:
        """Compaction starts here."""
        return self.budget - self.output_reserve - self.scaled(13_000)

    @property
    def clear_batch(self) -> int:
        return self.scaled(40_000, floor=1000)

    @property
    def cold_batch(self) -> int:
        """When the cache is lost anyway."""
        return self.clear_batch // 10

    @property
    def server_batch(self) -> int:
        """Smaller, because the cache holds up to where the server last cleared."""
        return self.clear_batch // 2

    @property
    def server_trigger(self) -> int:
        """Its first clearing rewrites the whole cache, which one batch would not pay for."""
        return self.server_batch * 3

    @property
    def backlog(self) -> int:
        """For the cells that the user ran since the last turn."""
        return self.scaled(30_000, floor=1200)

    @property
    def longest_prompt(self) -> int:
        return self.share(20)

    @property
    def rules(self) -> int:
        """A longer list takes room from other things."""
        return self.share(10)

    @property
    def variables(self) -> int:
        return self.scaled(8000, floor=250)

    @property
    def pins(self) -> int:
        return self.share(10)

    @property
    def state_notice_bytes(self) -> int:
        """For all of them together. In bytes, three to a token, because the fold has no meter."""
        return self.share(15) * 3

    @property
    def summary(self) -> int:
        return self.scaled(12_000, floor=400)

    @property
    def shortest_tail(self) -> int:
        return self.scaled(10_000)

    @property
    def longest_tail(self) -> int:
        return self.scaled(40_000)
