"""The one check that keeps two clients from undoing each other's changes.

A change says what it was made from. Values are compared, not counters, so changes to different
parts of a sample never clash, and a change that is sent twice is no conflict with itself.
"""

from typing import Any

from pydantic_core import to_jsonable_python

from vetcasa.core.errors import StateError


def check_unchanged(source: str, *, seen: object, present: object, wanted: object) -> None:
    """Refuse to replace a `present` value that the client has not seen with another."""
    if to_jsonable_python(present) not in to_jsonable_python([seen, wanted]):
        cause = "was changed elsewhere meanwhile, so this was not saved"
        raise StateError(source, cause, "look at it again, and repeat the change")


def part_of(whole: Any, path: str) -> object:
    """Return the part of a model at a path such as "fields.0.marks", or None if it has none."""
    for key in path.split("."):
        parts = (
            enumerate(whole) if isinstance(whole, tuple) else getattr(whole, "__dict__", {}).items()
        )
        whole = next((part for name, part in parts if str(name) == key), None)
    return whole
