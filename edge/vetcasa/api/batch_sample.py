"""One sample of a batch: whether its earlier result still stands."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from vetcasa.api.batch_plan import Planned
from vetcasa.api.batch_settings import Settings
from vetcasa.capture import list_fields
from vetcasa.capture.inputs import list_parts
from vetcasa.capture.scales import choose_scales
from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.reporting.batch_table import BatchRow
from vetcasa.reporting.folder import RESULT, begin_results, kept_path

STAMP = ".made-from"
"""Beside a result: a digest of it and of everything that went into it."""
_BLOCK_BYTES = 2**20


@dataclass(frozen=True)
class Job:
    sample: Planned
    out: Path

    def run(
        self,
        settings: Settings,
        method: list[str],
        ignored: Callable[[Path], bool],
        analyze: Callable[..., str | None],
    ) -> BatchRow:
        """Analyse the sample unless its result stands. `analyze` returns any problem."""
        name, stamp, result = self.sample.name, self.out / STAMP, self.out / RESULT
        try:
            try:
                shared, settings = settings, self._overlaid(settings)
                fields = list_fields(self.sample.path, ignored)
                if settings.um_per_px != shared.um_per_px:  # so that the remedy fits its source
                    choose_scales(
                        fields, settings.um_per_px, force=settings.force_scale, in_file=True
                    )
                # Before the analysis, so that a file which changes under it is done again.
                origin = json.dumps([method, settings.checked(), [*map(_contents, fields)]])
            except (InputError, OSError):
                begin_results(self.out)
                raise
            resumed = stamp.is_file() and result.is_file() and kept_path(self.out, 1).is_file()
            resumed = resumed and stamp.read_bytes() == _seal(origin, result)
            if not resumed:
                begin_results(self.out)
                options = dict(settings, inputs=[*map(os.fspath, fields)], out=os.fspath(self.out))
                options["confirm_dilution"] = options.pop("dilution_confirmed")
                if problem := analyze(**options):
                    return BatchRow(name, problem=problem)
                with replacing(stamp) as scratch:
                    scratch.write_bytes(_seal(origin, result))
            return BatchRow(name, json.loads(result.read_bytes()), resumed=resumed)
        except (InputError, OSError) as error:
            return BatchRow(name, problem=str(error))

    def _overlaid(self, settings: Settings) -> Settings:
        if self.sample.problem:
            raise self.sample.problem
        for own in self.sample.own:
            settings = settings.model_copy(update=own.settings)
        return settings


def _contents(field: Path) -> list[tuple[str, str]]:
    """Sizes and dates would not do: raw clips are all one size, and cameras' clocks go unset."""
    files = sorted(field.iterdir()) if field.is_dir() else list_parts(field, with_description=True)
    return [(path.name, _digest(path)) for path in files if path.is_file()]


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def _seal(origin: str, result: Path) -> bytes:
    return hashlib.sha256(origin.encode() + result.read_bytes()).hexdigest().encode()
