"""Paths as callers give them."""

import os
from collections.abc import Iterable
from pathlib import Path

from vetcasa.core.errors import InputError

AnyPath = str | os.PathLike[str]
Inputs = AnyPath | Iterable[AnyPath]


def as_paths(inputs: Inputs) -> list[Path]:
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [*map(Path, inputs)]
    if not paths:
        raise InputError("inputs", "there are none", "give at least one file or folder")
    return paths
