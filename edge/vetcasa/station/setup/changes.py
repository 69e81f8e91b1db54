"""The journal's entries on settings, told as what each one changed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from vetcasa.station.setup.labels import label_of
from vetcasa.store import JournalEntry


@dataclass(frozen=True, slots=True)
class SettingChange:
    at: datetime
    kind: str
    name: str
    operator: str
    lines: tuple[str, ...]
    """One for each setting that changed: "Depth: 20 → 20.5"."""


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


def _differences(
    old: Mapping[Any, Any], new: Mapping[Any, Any], path: tuple[str | int, ...] = ()
) -> Iterator[str]:
    for key in {**old, **new}:
        was, now = _as_table(old.get(key)), _as_table(new.get(key))
        if isinstance(was, dict) or isinstance(now, dict):
            yield from _differences(was or {}, now or {}, (*path, key))
        elif was != now and (was or now):
            yield f"{label_of((*path, key))}: {_shown(was)} → {_shown(now)}"


def _as_table(value: Any) -> Any:
    """A list of tables as one table, by their places."""
    is_tables = isinstance(value, list) and any(isinstance(each, dict) for each in value)
    return dict(enumerate(value)) if is_tables else value


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(label_of([each]) for each in value) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)
