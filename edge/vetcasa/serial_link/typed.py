"""A command as it is typed in a shell: `start animal=B-17 volume_ml=6.5`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from vetcasa.core.errors import InputError
from vetcasa.serial_link.verbs import command_from


def typed_content(verb: str, words: Sequence[str]) -> dict[str, Any]:
    """Parse NAME=VALUE words by the command's own types, so the animal 0017 keeps its zeros."""
    content: dict[str, Any] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise InputError(word, "has no value", "write NAME=VALUE, quoted if it has spaces")
        group, dot, member = name.partition(".")
        place, name = (content.setdefault(group, {}), member) if dot else (content, name)
        if not isinstance(place, dict) or name in place:
            raise InputError(word, "is given twice", "give it once")
        place[name] = text.split(",") if name == "samples" else text
    if verb == "CLOCK":
        content.setdefault("now", datetime.now().astimezone())
    return command_from(verb, content).model_dump(mode="json", exclude_unset=True)
