"""A short name for a text, whatever its line endings and outer blank lines."""

import hashlib


def digest(text: str) -> str:
    plain = text.strip().replace("\r\n", "\n")
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:16]
