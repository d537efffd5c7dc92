"""Serve a GGUF file on loopback. Options arrive on stdin, and the URL leaves on stdout."""

import json
import os
import sys

import psutil

# The server reports progress, and notices that a request was dropped, only between batches.
_BATCH_TOKENS = 32
_CACHE_MIB = 4096


def serve() -> None:
    import xllamacpp

    options = json.loads(sys.stdin.readline())
    reply = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # llama.cpp logs to stdout too
    params = xllamacpp.CommonParams()
    params.model.path = options["model"]
    params.n_ctx = options["window"]
    params.n_parallel = 1
    params.n_batch = params.n_ubatch = _BATCH_TOKENS
    # At zero, the slot's state is saved in memory whenever another conversation takes the slot.
    params.slot_prompt_similarity = 0
    params.cache_ram_mib = _CACHE_MIB
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    params.api_keys = [options["key"]]
    params.enable_reasoning = 0  # Reasoning takes minutes for each reply on a CPU.
    params.default_template_kwargs = {"enable_thinking": "false"}
    params.sampling.temp = 0.2
    server = xllamacpp.Server(params)
    print(server.listening_address, file=reply, flush=True)
    sys.stdin.read()
    os._exit(0)  # Do not wait for a reply that is under way.


def _threads() -> int:
    """Choose a number of threads. They wait by spinning, so one too many is ten times as slow."""
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else sys.maxsize
    cores = min(psutil.cpu_count(logical=False) or 1, allowed)
    return cores - 1 if cores > 4 else cores


if __name__ == "__main__":
    serve()
