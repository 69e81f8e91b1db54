"""The names of result files: the same on the disk, on a stick and in a download."""

import re
import unicodedata
from datetime import date

from vetcasa.release.record import Record


def record_stem(record: Record) -> str:
    """Name a revision's files. The numbers make it unique, whatever is left of the animal."""
    stem = f"{safe_name(record.analyzer)}_{record.sample:06}_r{record.revision}"
    return f"{stem}_{safe_name(record.details.animal)}".strip("_")


def day_stem(analyzer: str, day: date) -> str:
    """Name a day's table."""
    return f"{safe_name(analyzer)}_{day}".lstrip("_")


def safe_name(name: str) -> str:
    """Keep what FAT, Windows and a shell all take."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return "-".join(re.findall("[A-Za-z0-9]+", plain))[:40]
