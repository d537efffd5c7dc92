"""llama.cpp's server as a user would start it, with none of the embedded server's settings."""

import subprocess
import sys
from contextlib import contextmanager

KEY = "dummy-key"


@contextmanager
def serving(model, window, threads, template=""):
    """Yield the variables that point the provider "openai" at the server."""
    command = [sys.executable, "-P", __file__, str(model), str(window), str(threads), template]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as child:
        try:
            url = next((x.strip() for x in child.stdout if x.startswith("http://127.0.0.1")), None)
            if not url:
                raise SystemExit(f"llama.cpp could not load {model}.")
            yield {
                "CTX_KERNEL_PROVIDER": "openai",
                "OPENAI_BASE_URL": f"{url}/v1",
                "OPENAI_API_KEY": KEY,
            }
        finally:
            child.kill()


def _serve(model, window, threads, template):
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.n_ctx, params.n_parallel = model, int(window), 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = int(threads)
    params.api_keys, params.chat_template = [KEY], template
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()  # It ends with its parent.


if __name__ == "__main__":
    _serve(*sys.argv[1:])
