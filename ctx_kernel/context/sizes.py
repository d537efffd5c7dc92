"""The limits that depend on the budget. They are in tokens, unless the name gives another unit."""


class Sizes:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.output_reserve = self.scaled(20_000, floor=min(1024, budget // 8))
        self.threshold = budget - self.output_reserve - self.scaled(13_000)  # Compaction starts.
        self.inline_chars = min(8000, max(800, budget // 8))  # A longer output gets a preview.
        self.page_chars = min(32_000, max(800, budget // 6))

        # Old outputs are cleared in batches. A small batch will do if the cache is lost anyway.
        self.clear_batch = self.scaled(40_000, floor=1000)
        self.cold_batch = self.clear_batch // 10
        # The server's batch is smaller, because the cache holds up to where it last cleared.
        self.server_batch = self.clear_batch // 2
        # The server's first clearing rewrites the whole cache, which one batch would not pay for.
        self.server_trigger = self.server_batch * 3

        self.backlog = self.scaled(30_000, floor=1200)  # the user's cells since the last turn
        self.longest_prompt = self.share(20)
        self.rules = self.share(10)  # A longer list of rules takes room from other things.
        self.variables = self.scaled(8000, floor=250)
        self.schemas = self.scaled(8000, floor=300)  # the tables of open databases
        self.pins = self.share(10)
        # All state notices share this. The fold has no meter, so it counts three bytes to a token.
        self.state_notice_bytes = self.share(15) * 3
        self.summary = self.scaled(12_000, floor=400)
        # The tail is the newest part of the conversation, which a compaction leaves in view.
        self.shortest_tail = self.scaled(10_000)
        self.longest_tail = self.scaled(40_000)

    def scaled(self, at_full_budget: int, floor: int = 0) -> int:
        """Scale a size that suits a budget of 200,000 tokens down to a smaller budget."""
        return max(floor, at_full_budget * min(self.budget, 200_000) // 200_000)

    def share(self, percent: int) -> int:
        return self.budget * percent // 100
