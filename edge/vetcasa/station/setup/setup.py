"""The laboratory's settings: the built-in profiles, overlaid with its own, and its scales.

The journal is their only home, so nothing can change without a record.
"""

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from vetcasa import profiles
from vetcasa.capture.cameras import CameraInfo
from vetcasa.core.errors import InputError, StateError
from vetcasa.core.limits import UM_PER_PX_RANGE
from vetcasa.profiles import Chamber, Protocol, Species, parse_dilution
from vetcasa.results.entered import Details
from vetcasa.station.conflicts import check_unchanged
from vetcasa.station.setup.changes import SettingChange, changes_in
from vetcasa.station.setup.labels import label_of
from vetcasa.store import Journal, folded

Profile = Protocol | Species | Chamber

_BUILT_IN: dict[str, tuple[type[Profile], Any, Any]] = {
    "protocol": (Protocol, profiles.protocol_names, profiles.load_protocol),
    "species": (Species, profiles.species_names, profiles.load_species),
    "chamber": (Chamber, profiles.chamber_names, profiles.load_chamber),
}
SCALE = "scale"
RECORDED = (*_BUILT_IN, SCALE, "clock", "reference")


class Setup:
    """The profiles and scales. Names match in any letter case, and are never read as paths.

    Only changes take the lock. A reader may be holding the database, which a change waits for.
    """

    def __init__(self, journal: Journal, usual_chamber: str | None = None) -> None:
        self._journal = journal
        self._lock = threading.RLock()
        self._saved = {
            kind: {key: entry.content for key, entry in journal.latest(kind).items()}
            for kind in (*_BUILT_IN, SCALE)
        }
        self.users: list[Callable[[], Iterable[tuple[str, object]]]] = [
            lambda: ((f"the protocol {each.name}", each) for each in self.protocols())
        ]
        """Each describes things that need the profile or objective that they name."""
        self.check_field_s: Callable[[float], None] = lambda _: None
        """Refuses a field's length that the camera could not film."""
        if usual_chamber:
            self.chamber(usual_chamber)

    def protocol(self, name: str) -> Protocol:
        return cast(Protocol, self._profile("protocol", name))

    def species(self, name: str) -> Species:
        return cast(Species, self._profile("species", name))

    def chamber(self, name: str) -> Chamber:
        return cast(Chamber, self._profile("chamber", name))

    def latest_species(self, name: str) -> Species:
        """Return a stored sample's species: as it is set up, or as it was when it was removed."""
        return cast(Species, self._latest("species", name))

    def latest_chamber(self, name: str) -> Chamber:
        """Return a stored sample's chamber: as it is set up, or as it was when it was removed."""
        return cast(Chamber, self._latest("chamber", name))

    def protocols(self) -> list[Protocol]:
        return [self.protocol(name) for name in self.protocol_names()]

    def protocol_names(self) -> list[str]:
        return self._names("protocol")

    def species_names(self) -> list[str]:
        return self._names("species")

    def chamber_names(self) -> list[str]:
        return self._names("chamber")

    def checked(self, details: Details) -> Details:
        """Return the details with names as the set-up spells them. Refuse any that is unknown."""
        named = {kind: name for kind in _BUILT_IN if (name := getattr(details, kind))}
        spelt = {kind: self._profile(kind, name).name for kind, name in named.items()}
        if details.dilution:
            spelt["dilution"] = str(parse_dilution(details.dilution))
        return details.model_copy(update=spelt)

    def save(self, profile: Profile, operator: str = "", basis: str = "") -> Profile:
        """Add or replace it. `basis` says what the change rests on, such as reference counts."""
        kind = type(profile).__name__.lower()
        with self._lock:
            if isinstance(profile, Protocol):
                profile = self._resolved(profile)
                self.check_field_s(profile.field_s)
            elif isinstance(profile, Species):
                _check_classes(profile)
            content = {"settings": profile.model_dump(mode="json"), "basis": basis}
            self._add(kind, folded(profile.name), content, operator)
        return profile

    def save_edited(
        self, profile: Profile, seen: Mapping[str, Any] | None, operator: str = ""
    ) -> Profile:
        """Save what an editor made of the profile `seen`. Under another name, it must be new."""
        kind, key = type(profile).__name__.lower(), folded(profile.name)
        source = f"{kind} {profile.name}"
        with self._lock:
            present = self._profile(kind, key) if self._has(kind, key) else None
            if seen and folded(str(seen.get("name"))) == key:
                check_unchanged(source, seen=seen, present=present, wanted=profile)
            elif present not in (None, profile):
                raise StateError(source, "exists already", "choose another name, or edit that one")
            return self.save(profile, operator)

    def remove(self, kind: str, name: str, operator: str = "") -> None:
        """Withdraw the laboratory's own profile. A built-in one of that name comes back."""
        with self._lock:
            if kind not in _BUILT_IN or not self._own(kind, folded(name)):
                raise InputError(name, f"is not a {kind} that was saved here", "check the name")
            if folded(name) not in _BUILT_IN[kind][1]():
                self._check_unused(kind, name)
            self._add(kind, folded(name), {"settings": None}, operator)

    def scale(self, camera: CameraInfo, objective: str) -> float | None:
        """Return µm per pixel. Another camera's, mode's or objective's scale never stands in."""
        settings = self._own(SCALE, _scale_key(camera, objective))
        return settings["um_per_px"] if settings else None

    def objectives(self, camera: CameraInfo) -> dict[str, float]:
        """Return the scale of each objective that has one for this camera and mode."""
        scales = [own for key in self._saved[SCALE] if (own := self._own(SCALE, key))]
        return {
            scale["objective"]: scale["um_per_px"]
            for scale in sorted(scales, key=lambda scale: -scale["um_per_px"])
            if (scale["camera"], scale["mode"]) == (camera.identity, camera.mode)
        }

    def set_scale(
        self,
        camera: CameraInfo,
        objective: str,
        um_per_px: float,
        operator: str = "",
        basis: str = "",
    ) -> None:
        low, high = UM_PER_PX_RANGE
        if not low <= um_per_px <= high:
            cause = f"{um_per_px:g} is not from {low:g} to {high:g} µm per pixel"
            raise InputError("scale", cause, "measure it with a stage micrometer")
        objective = " ".join(objective.split())
        if not 0 < len(objective) <= 80:
            raise InputError("objective", "needs a short name", "call it 10x, for instance")
        settings = {"camera": camera.identity, "mode": camera.mode, "objective": objective}
        content = {"settings": settings | {"um_per_px": um_per_px}, "basis": basis}
        self._add(SCALE, _scale_key(camera, objective), content, operator)

    def remove_scale(self, camera: CameraInfo, objective: str, operator: str = "") -> None:
        """Withdraw an objective. Stored fields keep the scale that they were measured with."""
        with self._lock:
            if self.scale(camera, objective) is None:
                raise InputError(f"objective {objective}", "has no scale", "check the name")
            self._check_unused("objective", objective)
            self._add(SCALE, _scale_key(camera, objective), {"settings": None}, operator)

    def changes(self, limit: int = 200) -> list[SettingChange]:
        """List the changes of settings, newest first."""
        entries = [e for kind in RECORDED for e in self._journal.history(kind, limit=100_000)]
        return changes_in(entries, _built_in)[::-1][:limit]

    def _check_unused(self, kind: str, name: str) -> None:
        for user, settings in (each for users in self.users for each in users()):
            if folded(getattr(settings, kind, None) or "") == folded(name):
                raise StateError(f"{kind} {name}", f"is used by {user}", "change that first")

    def _has(self, kind: str, key: str) -> bool:
        return bool(self._own(kind, key)) or key in _BUILT_IN[kind][1]()

    def _latest(self, kind: str, name: str) -> Profile:
        if not self._has(kind, folded(name)):
            for entry in self._journal.history(kind, folded(name)):
                if settings := entry.content["settings"]:
                    return _BUILT_IN[kind][0].model_validate(settings)
        return self._profile(kind, name)

    def _add(self, kind: str, key: str, content: dict[str, Any], operator: str) -> None:
        with self._lock:
            self._journal.add(kind, key, content, operator)
            self._saved[kind] = self._saved[kind] | {key: content}  # readers keep the old one

    def _own(self, kind: str, key: str) -> dict[str, Any] | None:
        return self._saved[kind].get(key, {}).get("settings")

    def _names(self, kind: str) -> list[str]:
        names = {name: name for name in _BUILT_IN[kind][1]()}
        names |= {key: own["name"] for key in self._saved[kind] if (own := self._own(kind, key))}
        return [names[key] for key in sorted(names)]

    def _profile(self, kind: str, name: str) -> Profile:
        if settings := self._own(kind, folded(name)) or _built_in(kind, folded(name)):
            return _BUILT_IN[kind][0].model_validate(settings)
        remedy = f"use one of {', '.join(self._names(kind))}"
        raise InputError(f"{kind} {name!r}", "is not set up on this analyzer", remedy)

    def _resolved(self, protocol: Protocol) -> Protocol:
        """With names that exist. Its limits are starting values only while they are untouched."""
        is_untouched = any(
            (built_in.limits, built_in.dose) == (protocol.limits, protocol.dose)
            for built_in in map(profiles.load_protocol, profiles.protocol_names())
        )
        update = {
            "species": self.species(protocol.species).name,
            "chamber": protocol.chamber and self.chamber(protocol.chamber).name,
            "starting_values": protocol.starting_values and is_untouched,
        }
        return protocol.model_copy(update=update)


def _check_classes(species: Species) -> None:
    """Only when it is saved: a species that was stored with this fault must still open."""
    for name, rapid in species.rapid:
        if 0 < rapid < (medium := getattr(species.medium, name)):
            cause = f"Medium needs {label_of([name])} {medium:g}, above the {rapid:g} of Rapid"
            raise InputError(f"species {species.name}", cause, "lower Medium, or raise Rapid")


def _scale_key(camera: CameraInfo, objective: str) -> str:
    return json.dumps([camera.identity, camera.mode, folded(objective)], ensure_ascii=False)


def _built_in(kind: str, key: str) -> dict[str, Any]:
    if kind not in _BUILT_IN or key not in _BUILT_IN[kind][1]():
        return {}
    return dict(_BUILT_IN[kind][2](key).model_dump(mode="json"))
