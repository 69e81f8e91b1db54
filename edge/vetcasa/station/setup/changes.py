"""The journal's entries on settings, told as what each one changed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from vetcasa.store import JournalEntry


@dataclass(frozen=True, slots=True)
class SettingChange:
    at: datetime
    kind: str
    name: str
    operator: str
    lines: tuple[str, ...]
    """One for each setting that changed: "depth_um: 20 → 20.5"."""


def changes_in(
    entries: Iterable[JournalEntry], built_in: Callable[[str, str], dict[str, Any]]
) -> list[SettingChange]:
    """List what each entry changed, oldest first. `built_in` gives the settings before any."""
    before: dict[tuple[str, str], dict[str, Any]] = {}
    changes = []
    for entry in sorted(entries, key=lambda entry: entry.id):
        key, content, name = (entry.kind, entry.name), entry.content, entry.name
        if "settings" in content:
            old = before.get(key) or built_in(*key)
            new = before[key] = content["settings"] or built_in(*key)
            lines = [*_differences(old, new)] if new else ["removed"]
            lines += [content["basis"]] if content.get("basis") else []
            name = (new or old).get("objective") or (new or old)["name"]
        else:
            lines = [f"{content['from']} → {content['to']}"]
        changes.append(SettingChange(entry.at, entry.kind, name, entry.operator, tuple(lines)))
    return changes


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], path: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) or isinstance(now, dict):
            yield from _differences(was or {}, now or {}, f"{path}{key}.")
        elif was != now and (was or now):
            shown = ["none" if value is None else str(value) for value in (was, now)]
            yield f"{path}{key}: {shown[0]} → {shown[1]}"
