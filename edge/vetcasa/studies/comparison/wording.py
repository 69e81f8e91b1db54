"""A comparison in words, for the report and the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from vetcasa.core.quantities import QUANTITIES

NAMES_SHOWN = 40
Content = Mapping[str, Any]
"""What comparison.json holds, or a part of it."""


def scope(content: Content) -> str:
    return (
        f"{content['pairs']:,} samples, in {content['ours']} and {content['reference']}. "
        "Differences are ours minus the reference, and brackets hold 95% intervals."
    )


def heading(name: str) -> str:
    return f"{QUANTITIES[name].label}, {QUANTITIES[name].unit}".rstrip(", ")


def overview(content: Content) -> list[list[str]]:
    """Return a table with a row for each value, its headings first."""
    rows = [["Value", "n", "Bias", "Limits of agreement", "Concordance", "Slope"]]
    for name, figures in content["values"].items():
        line, lin, digits = figures["passing_bablok"], figures["concordance"], _digits(name)
        rows.append(
            [
                heading(name),
                str(figures["n"]),
                _with(figures["bias"], figures["bias_interval_95"], digits),
                _span(figures["limits_of_agreement"], digits),
                _with(lin and lin["coefficient"], None, 3),
                _with(line and line["slope"], None, 2),
            ]
        )
    return rows


def sections(content: Content) -> dict[str, list[str]]:
    """Return the other findings as sentences, by heading."""
    unpaired = content["unpaired"]
    found = {
        "Verdicts": [*_verdicts(content["verdicts"])],
        "The chamber's factor": [*_factor(content["fits"]["chamber"])],
        "Cut-offs": [*_cutoffs(content["fits"]["species"])],
        "Rows with no partner": [
            f"{label}: {_names([row['sample'] or 'line ' + str(row['line']) for row in rows])}"
            for label, rows in (("Ours", unpaired["ours"]), ("Reference", unpaired["reference"]))
            if rows
        ],
        "Notes": content["warnings"],
    }
    return {title: lines for title, lines in found.items() if lines}


def details(name: str, figures: Content) -> Iterator[str]:
    """Word all of one value's figures."""
    digits = _digits(name)
    bias = _with(figures["bias"], figures["bias_interval_95"], digits)
    said = f"{figures['n']} samples. Bias {bias}."
    if figures["limits_of_agreement"]:
        ends = zip(figures["limits_of_agreement"], figures["limits_intervals_95"], strict=True)
        said += f" Limits of agreement {' and '.join(_with(*end, digits) for end in ends)}."
    if single := figures["single_reading_limits"]:
        said += f" For single readings, {_span(single, digits)}."
    if ratio := figures["ratio"]:
        said += f" Ours ÷ reference {ratio['mean']:.2f}, with limits {_span(ratio['limits'], 2)}."
    yield said
    parts = []
    if line := figures["passing_bablok"]:
        parts.append(f"Slope {_with(line['slope'], line['slope_interval_95'], 2)},")
        parts.append(
            f"intercept {_with(line['intercept'], line['intercept_interval_95'], digits)}."
        )
    if lin := figures["concordance"]:
        parts.append(f"Concordance {_with(lin['coefficient'], lin['interval_95'], 3)}.")
    if tally := figures["verdicts"]:
        parts.append(f"{tally['differ']} of {tally['n']} fall on different sides of the limit.")
    yield " ".join(parts)
    for side, within in figures["repeatability"].items():
        if within:
            yield (
                f"Repeatability, {side}, from {within['samples']} samples: SD "
                f"{within['sd']:.{digits}f}, CV {_with(within['cv_pct'], None, 1)}%; two readings "
                f"lie within {within['coefficient']:.{digits}f}."
            )


def _verdicts(tally: Content | None) -> Iterator[str]:
    if not tally:
        return
    bases = {
        side: f"from {basis}"
        if isinstance(basis, str)
        else "by the limits on " + ", ".join(QUANTITIES[name].label.lower() for name in basis)
        for side, basis in tally["basis"].items()
    }
    basis = f"Ours are {bases['ours']}; the reference's are {bases['reference']}."
    if bases["ours"] == bases["reference"]:
        basis = f"Each method's are {bases['ours']}."
    yield (
        f"They differ for {tally['differ']} of {tally['n']} samples, or {tally['differ_pct']:.0f}% "
        f"({_span(tally['interval_95'], 0)}). {basis}"
    )
    for key, who in (("only_ours_passes", "ours"), ("only_reference_passes", "the reference")):
        if tally[key]:
            yield f"Only {who} passes: {_names(tally[key])}"


def _factor(fit: Content | None) -> Iterator[str]:
    if fit and "multiplier" in fit:
        times = _with(fit["multiplier"], fit["multiplier_interval_95"], 3)
        said = f"The reference counts {times} times ours, in {fit['n']} samples."
        if "factor" in fit:
            said += f" The factor goes from {fit['factor_before']:g} to {fit['factor']:g}."
        yield (
            f"{said} Error {fit['error_before_pct']:.1f}% now, and "
            f"{fit['cross_validated_error_pct']:.1f}% on samples left out of the fit."
        )
    yield from _outcome(fit, "--chamber")


def _cutoffs(fit: Content | None) -> Iterator[str]:
    for name in (name for name in fit or () if name in QUANTITIES):
        assert fit
        each = fit[name]
        yield (
            f"{QUANTITIES[name].label}: from {_gates(each['before'])} to {_gates(each['fitted'])}. "
            f"Error {each['error_before_points']:.1f} points now, and "
            f"{each['cross_validated_error_points']:.1f} on samples left out of the fit"
            + ("." if each["adopted"] else ", so the present cut-offs stay.")
        )
    yield from _outcome(fit, "--species")


def _outcome(fit: Content | None, option: str) -> Iterator[str]:
    if fit:
        yield fit["reason"] or f"To adopt it, give {fit['profile']} as {option}."


def _gates(gates: Mapping[str, Mapping[str, float]]) -> str:
    return " or ".join(
        " and ".join(f"{QUANTITIES[name].label} {least:g}" for name, least in minima.items())
        for minima in gates.values()
    )


def _names(names: Sequence[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + f", and {more:,} more" * (more > 0)


def _digits(name: str) -> int:
    return max(QUANTITIES[name].decimals, 1)


def _span(ends: Sequence[float] | None, digits: int) -> str:
    return " to ".join(_with(end, None, digits) for end in ends) if ends else "-"


def _with(value: float | None, interval: Sequence[float] | None, digits: int) -> str:
    if value is None:
        return "-"
    number = f"{round(value, digits) + 0.0:.{digits}f}"
    return f"{number} ({_span(interval, digits)})" if interval else number
