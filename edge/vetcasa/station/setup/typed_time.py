"""A date and time as an operator types them."""

import re
from contextlib import suppress
from datetime import date, datetime

from vetcasa.core.errors import InputError

_TYPED = re.compile(
    r"(?:(\d{4})[-/.](\d\d?)[-/.](\d\d?)[ T]+)?(\d\d?)[:.](\d\d)(:\d\d)?(Z|[+-]\d\d:\d\d)?", re.I
)


def parse_time(text: str, today: date) -> datetime:
    """Read "2030-12-31 8:00", with seconds and an offset if given. "8:00" alone is `today`'s."""
    if match := _TYPED.fullmatch(text.strip()):
        year, month, day, hour, minute, seconds, offset = match.groups("")
        with suppress(ValueError):
            when = date(int(year), int(month), int(day)) if year else today
            zone = offset.upper().replace("Z", "+00:00")
            return datetime.fromisoformat(f"{when}T{hour:0>2}:{minute}{seconds}{zone}")
    raise InputError(f"time {text!r}", "not understood", "write 8:00, or 2030-12-31 8:00")
