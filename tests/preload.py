"""What the fork server does once, so that each kernel that is forked from it need not.

A new interpreter spends over two seconds on imports and on caches that fill at first use. Nothing
here loads the extension or leaves a thread, so each kernel still begins with no state of ours.
"""

import gc
import importlib
import inspect
import os
import pkgutil

import anthropic
from pygments.lexers import get_lexer_by_name

import ctx_kernel
import memdir
from tests.standin import StandIn, python

LIBRARIES = [
    "IPython.core.completerlib",
    "IPython.core.debugger",
    "IPython.core.logger",
    "IPython.core.oinspect",
    "IPython.extensions.storemagic",
    "ipykernel.debugger",
    "ipykernel.ipkernel",
    "ipykernel.kernelapp",
    "jsonschema",
    "markdown_it",
    "mdit_py_plugins.dollarmath",
    "mdit_py_plugins.texmath",
    "nbformat",
    "pandas",
    "pygments.formatters.html",
    "pygments.formatters.terminal256",
    "stack_data",
    "tests.kernels",
    "tornado.platform.asyncio",
]


def import_modules():
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # else the debugger's import prints advice
    for name in LIBRARIES:
        importlib.import_module(name)
    for package in (ctx_kernel, memdir):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)


def stream_one_reply():
    """The SDK builds the schemas of its types when it first reads a reply."""
    with StandIn() as api, anthropic.Anthropic(base_url=api.url, api_key=api.key) as client:
        api.script(python("6 * 7", "Multiplying."))
        messages = [{"role": "user", "content": "What is six times seven?"}]
        with client.beta.messages.stream(
            model="claude-opus-5-5", max_tokens=2000, messages=messages
        ) as stream:
            stream.get_final_message().to_dict()


import_modules()
stream_one_reply()
get_lexer_by_name("python")  # compiles its patterns
inspect.getmodule(compile("", "<cell>", "exec"))  # maps files to modules, as a first traceback does
gc.collect()  # else a kernel may soon make a full collection, which copies every inherited page
