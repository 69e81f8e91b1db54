"""A record as narrow lines of text, for a receipt printer or a terminal."""

import textwrap
from collections.abc import Callable, Iterator

from vetcasa.core.quantities import QUANTITIES
from vetcasa.release.record import Record
from vetcasa.reporting import wording

Row = tuple[str, str]


def slip_lines(
    record: Record, columns: int, *, lab_name: str = "", spell: Callable[[str], str] = str
) -> list[str]:
    """Lay a record out as a slip. Its last line names the sample, to show that it is whole.

    `spell` rewrites text for the device, before its width is measured.
    """
    name, rule = (wording.identity(record), ""), ("-" * columns, "")
    limits = "starting values" if record.verdict and record.protocol.starting_values else ""
    about = {"Analyzer": record.analyzer, **wording.sample_facts(record)}
    about |= {"Protocol": record.protocol.name, "Limits": limits}
    rows = [(lab_name, ""), name, *_rows(about), rule, *_value_rows(record), rule]
    rows += [*_conclusion_rows(record), *_rows(wording.remarks(record)), ("End", name[0])]
    return [line for row in rows for line in _laid_out(spell(row[0]), spell(row[1]), columns)]


def change_lines(record: Record, columns: int, *, spell: Callable[[str], str] = str) -> list[str]:
    """Lay out a change of standing as a short slip, which goes with the sample's first."""
    name, about = wording.identity(record), wording.sample_facts(record)
    rows = [("CHANGE OF STANDING", ""), (name, ""), *_rows(about), *_standing_rows(record)]
    rows += [*_rows({"Doses": record.released_doses}), ("End", name)]
    return [line for row in rows for line in _laid_out(spell(row[0]), spell(row[1]), columns)]


def _laid_out(label: str, text: str, columns: int) -> list[str]:
    if len(label) + len(text) < columns and label:
        return [(label + text.rjust(columns - len(label))).rstrip()]
    # Only our own words start at the margin, so a user's text cannot pass for a row.
    wrapped = textwrap.wrap(label, columns, subsequent_indent="  ")
    indented = textwrap.wrap(text, columns - 2, break_on_hyphens=False)
    return wrapped + [f"  {line}" for line in indented]


def _rows(facts: wording.Facts) -> Iterator[Row]:
    return ((label, str(fact)) for label, fact in facts.items() if fact)


def _value_rows(record: Record) -> Iterator[Row]:
    for name, value in wording.paper_values(record).items():
        quantity = QUANTITIES[name]
        label = quantity.label + ("" if value.origin == "measured" else f" ({value.origin})")
        yield label, "withheld" if value.value is None else quantity.text(value.value)
        if value.interval_95:
            yield "  95% interval", " to ".join(map(quantity.number, value.interval_95))


def _conclusion_rows(record: Record) -> Iterator[Row]:
    yield "Verdict", wording.outcome(record)
    yield from ((f"- {reason}", "") for reason in unmet(record))
    yield from _standing_rows(record)
    if record.doses:
        yield "Doses", wording.dose_answer(record, is_released=record.is_for_release)
    yield from (("Warning", text) for text in wording.warnings(record))
    yield from _rows({"Warning codes": " ".join(warning_codes(record))})


def _standing_rows(record: Record) -> Iterator[Row]:
    yield "Standing", wording.standing_name(record.standing).upper()
    yield "", wording.standing_reason(record.standing)


def unmet(record: Record) -> list[str]:
    """Return the reasons why the verdict is not a pass."""
    checks = record.verdict.checks if record.verdict else ()
    return [check.reason for check in checks if check.outcome != "pass"]


def warning_codes(record: Record) -> list[str]:
    return list(dict.fromkeys(notice.code.value for notice in record.warnings))
