"""Make a short hash of a text, ignoring its line endings and outer whitespace."""

import hashlib


def digest(text: str) -> str:
    plain = text.strip().replace("\r\n", "\n")
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:16]
