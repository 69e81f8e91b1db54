"""When the semen was collected, as a person, a spreadsheet or a host gives it."""

import re
from contextlib import suppress
from datetime import date, datetime, time

_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y")
_TIMES = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p")
_FORMS = {
    **dict.fromkeys(_TIMES, "%H:%M"),
    **dict.fromkeys(_DAYS, "%Y-%m-%d"),
    **{f"{day} {clock}": "%Y-%m-%d %H:%M" for day in _DAYS for clock in _TIMES},
    "%Y-%m-%d %H:%M%z": "%Y-%m-%d %H:%M",
    "%Y-%m-%d %H:%M:%S%z": "%Y-%m-%d %H:%M",
}


def plain_collection_time(given: object) -> str:
    """Return a time, a day or both as 2026-03-04 08:30, on the analyzer's clock.

    What is not given is not guessed. Raises `ValueError`.
    """
    if not isinstance(given, str | date | time):
        raise ValueError("must be a time such as 08:30")
    text = re.sub(r"(?<=\d)T(?=\d)", " ", " ".join(str(given)[:80].split()))
    text = re.sub(r"(?<=:\d\d)\.\d+", "", text)  # parts of a second
    for form, plain in _FORMS.items() if text else ():
        with suppress(ValueError, OverflowError):
            moment = datetime.strptime(text, form)
            if moment.year >= 1900:
                return (moment.astimezone() if moment.tzinfo else moment).strftime(plain)
    if re.match(r"\d\d?[/-]\d\d?[/-]", text):
        raise ValueError("does not say which is the day and which the month: write 2026-03-04")
    if text:
        raise ValueError("must be written as 08:30 or 2026-03-04 08:30")
    return ""
