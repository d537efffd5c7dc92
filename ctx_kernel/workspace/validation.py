"""Check JSON against a schema of our own.

jsonschema can say all that is wrong with a value, and knows every draft. But beside Jupyter it
takes nearly as long to import as the SDK, so it is kept for failures and for others' schemas.
"""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import fastjsonschema

from ctx_kernel.journal.records import Block


def conforms(value: Any, schema: Block) -> bool:
    """Check a value. Never pass someone else's schema: whatever a `$ref` names is downloaded."""
    try:
        _compiled(json.dumps(schema))(value)
    except fastjsonschema.JsonSchemaValueException:
        return False
    return True


@lru_cache(maxsize=256)
def _compiled(schema: str) -> Callable[[Any], Any]:
    check: Callable[[Any], Any]
    check = fastjsonschema.compile(json.loads(schema), use_default=False, use_formats=False)
    return check
