"""A small table, and what a scripted model says about it."""

from tests.standin import call, python, say

LOAD = """import pandas as pd
df = pd.DataFrame({"age": [30, 56, 58, 61, 70], "pay": [10, 20, 30, 40, 500],
                   "status": ["ok", "ok", None, "ok", "test"]})"""
SENIOR, OLDER = "A senior is 55 or older.", "Make that 60 for a senior."
NO_TESTS = "Always leave out the test accounts."


def define(name, words, code, **more):
    return call("define", {"name": name, "words": words, "code": code, "table": "df", **more})


def ask(api, kernel, prompt, *replies, **options):
    """The model loads the tool, gives these replies, and answers if the last of them does not."""
    api.script(call("tool_search", {"query": "define"}), *replies)
    return kernel.run(f"%%agent\n{prompt}", **options)


def settle(api, kernel, words=SENIOR, code="age >= 55", **options):
    return ask(api, kernel, words, define("senior", words, code), say("Settled."), **options)


def compute(api, kernel, code="print(senior(df).sum())", prompt="How many?", **options):
    api.script(python(code), say("That is the result."))
    return kernel.run(f"%%agent\n{prompt}", **options)


def listed(kernel):
    return kernel.run("%context rules", id="list").text
