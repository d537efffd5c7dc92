"""Keep the notebook's file as it was when the extension loaded.

Run All wipes every output at once. If a slow cell comes first, an autosave takes the recordings
out of the file before any agent cell has read them.
"""

import os
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO


class StartupCopy:
    def __init__(self) -> None:
        self._copy: IO[bytes] | None = None
        # A thread makes the copy, so that a large notebook does not slow the loading.
        path = Path(os.environ.get("JPY_SESSION_NAME", "")).absolute()
        self._copying = threading.Thread(target=self._make, args=[path], daemon=True)
        self._copying.start()

    def take(self) -> bytes:
        """Hand over the copy. Later calls return no bytes."""
        self._copying.join()
        copy, self._copy = self._copy, None
        if copy is None:
            return b""
        with copy:
            copy.seek(0)
            return copy.read()

    def _make(self, path: Path) -> None:
        if path.suffix.lower() == ".ipynb":
            with suppress(OSError), path.open("rb") as notebook:  # it is only a safeguard
                copy = tempfile.TemporaryFile()  # noqa: SIM115
                shutil.copyfileobj(notebook, copy)
                self._copy = copy
