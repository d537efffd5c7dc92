"""The baseline: a bare loop that runs the model's code blocks in a plain kernel."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import anthropic
from anthropic.types import Message

from benchmarks.answers_notebook import LONGEST_CELL_SECONDS, Attempt, Notebook
from ctx_kernel.model import providers
from ctx_kernel.settings import CtxKernel

SYSTEM = (
    "You answer questions about a pandas DataFrame `df`, which is already loaded. "
    "Reply with one ```python block that prints what you need, then stop. "
    "Once you have seen its output, answer from it."
)
AFTER_OUTPUT = "Give the answer in the required format without code, or else corrected code."
ROUNDS = 5
_CLOSING_FENCE = "\n```\n"
_BLOCK = re.compile(r"```py(?:thon)?[ \t]*\n(.*?)(?:\n```|\Z)", re.DOTALL | re.IGNORECASE)


def ask(notebook: Notebook, prompt: str, settings: CtxKernel, model: str) -> Attempt:
    attempt, launched = Attempt(model=model), time.time()
    with _served(settings, model) as create:
        began = time.time()
        try:
            _loop(notebook, prompt, create, attempt)
        except anthropic.APIError as error:
            attempt.error = str(error)
        attempt.startup_seconds, attempt.seconds = began - launched, time.time() - began
    return attempt


def _loop(
    notebook: Notebook, prompt: str, create: Callable[..., Message], attempt: Attempt
) -> None:
    columns = notebook.run("print(list(df.columns))").text
    messages = [{"role": "user", "content": f"Columns of df: {columns}\n\n{prompt}"}]
    stops = {"stop_sequences": [_CLOSING_FENCE]}
    for _ in range(ROUNDS):
        reply = create(messages=messages, **stops)
        text = "".join(block.text for block in reply.content if block.type == "text")
        attempt.shown += f"{text}\n"
        attempt.replies += 1
        attempt.tokens_read += reply.usage.input_tokens
        attempt.tokens_written += reply.usage.output_tokens
        if code := _BLOCK.search(text):
            cell = notebook.run(code[1])
            output = f"{cell.reply['ename']}: {cell.error}" if cell.error else cell.text[:2000]
            result = f"Output:\n{output or '(nothing was printed)'}\n\n{AFTER_OUTPUT}"
            messages.append({"role": "assistant", "content": f"{text[: code.end(1)]}\n```"})
            messages.append({"role": "user", "content": result})
            attempt.shown += f"{result}\n"
            attempt.code_runs += 1
        elif reply.stop_sequence:
            stops = {}  # the fence opened a quoted answer, so let the model finish it
        else:
            attempt.answer = text
            return
    attempt.error = f"No answer after {ROUNDS} rounds."


@contextmanager
def _served(settings: CtxKernel, model: str) -> Iterator[Callable[..., Message]]:
    client = providers.start(settings.provider, {}).client_for(model).with_options(max_retries=4)
    # Claude refuses a temperature, and needs room to think.
    options = {"max_tokens": 8192}
    if "claude" not in model:
        sampling = {"temperature": 0.2, "chat_template_kwargs": {"enable_thinking": False}}
        options = {"max_tokens": 1024, "extra_body": sampling}
    with client:
        create = partial(client.messages.create, timeout=LONGEST_CELL_SECONDS)
        yield partial(create, model=model, system=SYSTEM, **options)
