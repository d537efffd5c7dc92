"""Recognise credentials in text and replace them with a mask.

A secret is known by its name, in the environment (`secret_names`) or in code (`secret_literals`),
and then found in the forms that it is printed in (`secret_forms`). Or it is known by its own shape
(`secret_shapes`). Those are imported at first use, because compiling their patterns would slow a
kernel's start.
"""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache

from memdir.secret_mask import MASK as MASK


def environment_secrets(environment: Mapping[str, str] = os.environ) -> list[str]:
    """List the values of variables whose names mark them as secret, except everyday words."""
    return list(_secrets_among(tuple(environment.items())))


@lru_cache(maxsize=2)  # this runs for every masked text, and the environment seldom changes
def _secrets_among(variables: tuple[tuple[str, str], ...]) -> list[str]:
    from memdir.secret_names import is_commonplace, is_secret

    return [
        value.strip()
        for name, value in variables
        if is_secret(name, value.strip()) and not is_commonplace(name, value.strip())
    ]


def typed_secrets(text: str) -> list[str]:
    """List the credentials that code or a connection string spells out after their names."""
    from memdir.secret_literals import literals_in

    return list(dict.fromkeys(literals_in(text)))


def mask_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Mask each of the `known` values, well-known key shapes, and passwords in URLs."""
    from memdir.secret_forms import mask_known
    from memdir.secret_shapes import mask_shapes

    return mask_shapes(mask_known(text, known))
