"""The embedded model: find or fetch its file, and serve it from a child process."""

import importlib.util
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from ctx_kernel.errors import CtxError

_CURE = (
    'Set %config CtxKernel.local_model = "…" to a GGUF file or to OWNER/REPO/FILE.gguf on '
    "Hugging Face, or set ANTHROPIC_API_KEY to use Claude."
)


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ["xllamacpp", "huggingface_hub"]))


def model_file(name: str, may_download: Callable[[str], bool]) -> Path:
    if not is_installed():
        raise CtxError("The embedded model needs the extra `local`: install ctx-kernel with it.")
    path = Path(name).expanduser()
    if path.is_file():
        return path
    owner, _, rest = name.partition("/")
    repository, _, file = rest.partition("/")
    if path.is_absolute() or owner.startswith(".") or not repository or Path(owner).is_dir():
        raise CtxError(f"There is no model file at {path}. {_CURE}")
    try:
        return _from_hub(f"{owner}/{repository}", file, may_download)
    except CtxError:
        raise
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        reason = str(error).strip().partition("\n")[0]
        raise CtxError(f"{name} could not be downloaded: {reason}\n{_CURE}") from None


def _from_hub(repository: str, file: str, may_download: Callable[[str], bool]) -> Path:
    import huggingface_hub as hub

    if not file:
        files = [name for name in hub.list_repo_files(repository) if name.endswith(".gguf")]
        if not files:
            raise CtxError(f"{repository} holds no GGUF file. {_CURE}")
        file = next((name for name in files if "q4_k_m" in name.lower()), files[0])
    if isinstance(cached := hub.try_to_load_from_cache(repository, file), str):
        return Path(cached)
    size = hub.get_hf_file_metadata(hub.hf_hub_url(repository, file)).size or 0
    if not may_download(f"Download {file} ({size / 1e9:.1f} GB) from {repository}?"):
        raise CtxError(f"{file} was not downloaded: that needs your yes at the prompt. {_CURE}")
    return Path(hub.hf_hub_download(repository, file))


class LocalServer:
    """The child exits when its stdin closes, so it cannot outlive us, however we end."""

    def __init__(self, model: Path, window: int) -> None:
        self.key = secrets.token_urlsafe(24)
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("local_child.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                # It gets its own process group, so that interrupting the kernel leaves it alone.
                start_new_session=os.name == "posix",
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            try:
                self.url = self._start({"model": str(model), "window": window, "key": self.key})
            except BaseException:
                self.stop()
                raise
            if not self.url:
                log.seek(0)
                lines = log.read().decode(errors="replace").strip().splitlines()[-3:]
                raise CtxError("\n".join([f"{model} could not be loaded:", *lines, _CURE]))

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _start(self, options: dict[str, object]) -> str:
        assert self._process.stdin and self._process.stdout
        # The options go through stdin, because other users can read a command line.
        self._process.stdin.write(json.dumps(options).encode() + b"\n")
        self._process.stdin.flush()
        return self._process.stdout.readline().decode().strip()
