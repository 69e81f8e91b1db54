"""Our table beside the laboratory's present method."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vetcasa.api.paths import AnyPath
from vetcasa.core.errors import InputError
from vetcasa.core.files import check_not_input, replacing
from vetcasa.core.notices import CONCENTRATION
from vetcasa.core.quantities import QUANTITIES, gate_of
from vetcasa.core.version import VERSION
from vetcasa.profiles import Protocol, load_chamber, load_protocol, protocol_names
from vetcasa.reporting.locking import holds_out
from vetcasa.store import Store
from vetcasa.studies.comparison.readings import SAMPLE, Readings, read_ours, read_reference
from vetcasa.studies.extra import lacking

if TYPE_CHECKING:
    from vetcasa.studies.comparison.fits import Fit
    from vetcasa.studies.comparison.pairs import Pair, Paired

RESULT, REPORT = "comparison.json", "comparison.pdf"
PROFILES = {"chamber": "fitted-chamber.toml", "species": "fitted-species.toml"}
ADVISED_PAIRS = 20


@holds_out
def compare(
    ours: AnyPath,
    reference: AnyPath | None = None,
    *,
    out: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    pair_by: str = SAMPLE,
    protocol: AnyPath | None = None,
    chamber: AnyPath | None = None,
    results: AnyPath | None = None,
    data_dir: AnyPath | None = None,
) -> dict[str, Any]:
    """Compare our table with a reference method's, and return what comparison.json holds.

    `columns` gives our name for each of the reference's headings. With no `reference`, the bench's
    measured concentrations are compared with the entered ones. With `out`, the JSON, the report
    and any fitted profiles are written to that folder. Raises `InputError`.
    """
    from vetcasa.studies.comparison import examples, factor, pairs

    tables = [Path(path) for path in (ours, reference) if path is not None]
    given_protocol = None if protocol is None else load_protocol(protocol)
    given_chamber = None if chamber is None else load_chamber(chamber)
    if out is not None:
        _withdraw(Path(out), tables)
    theirs = read_reference(tables[1], columns or {}) if reference is not None else None
    gates = tuple(name for name in (columns or {}).values() if gate_of(name))
    our_rows, entered = read_ours(tables[0], pair_by, gates)
    if theirs is None and not entered.rows:
        raise InputError(ours, "has no entered concentration", "give the reference's table too")
    matched, unpaired = pairs.pair_up(our_rows, theirs or entered)
    paired = pairs.paired_values(matched)
    _check_pairs(tables[-1], matched, paired, our_rows, theirs or entered)
    for name, readings in paired.items():
        pairs.check_units(tables[-1], name, readings)

    warnings = _cautions(matched, paired, theirs or entered)
    rules = given_protocol or _starting_protocol(matched, warnings)
    limits = rules.limits if rules else {}
    fits: dict[str, Fit[Any] | None] = dict.fromkeys(PROFILES)
    if CONCENTRATION in paired:
        fits["chamber"] = factor.fit_factor(paired[CONCENTRATION], given_chamber)
    if paired.keys() & examples.MOTILITIES:
        with ExitStack() as stack:
            load = examples.from_folders(Path(results or tables[0].parent))
            if data_dir is not None:
                load = examples.from_store(stack.enter_context(Store(Path(data_dir), create=False)))
            fits["species"] = examples.fit_species(matched, load, warnings)
    no_plots = out is not None and lacking("plots", "matplotlib")
    if no_plots:
        warnings.append(no_plots)

    content = {
        "schema_version": 1,
        "vetcasa_version": VERSION,
        "ours": tables[0].name,
        "reference": tables[1].name if theirs else "its entered concentrations",
        "pairs": len(matched),
        "protocol": rules and rules.name,
        "values": {n: pairs.agreement(n, each, limits.get(n)) for n, each in paired.items()},
        "verdicts": pairs.compare_verdicts(matched, limits) if theirs else None,
        "fits": {
            kind: fit
            and fit.figures | {"profile": fit.profile and PROFILES[kind], "reason": fit.reason}
            for kind, fit in fits.items()
        },
        "unpaired": unpaired,
        "warnings": warnings,
    }
    text = json.dumps(content, allow_nan=False)
    content = json.loads(text, parse_float=lambda number: round(float(number), 6))
    if out is not None:
        _write(Path(out), content, None if no_plots else paired, fits)
    return content


def _withdraw(out: Path, inputs: Sequence[Path]) -> None:
    """Remove an earlier comparison, so that a run which fails leaves none looking current.

    Its profiles stay until they are replaced, since they may be in use.
    """
    for path in (out / RESULT, out / REPORT):
        check_not_input(path, inputs)
        path.unlink(missing_ok=True)


def _check_pairs(
    source: Path,
    matched: Sequence["Pair"],
    paired: Mapping[str, "Paired"],
    ours: Readings,
    theirs: Readings,
) -> None:
    from vetcasa.studies.comparison.pairs import MAX_PAIRS

    if not matched:
        mine, other = (", ".join(row.sample for row in t.rows[:3]) for t in (ours, theirs))
        cause = f"none of its samples ({other or 'it has none'}) is among ours ({mine})"
        raise InputError(source, cause, "name them alike, or choose our column with --pair-by")
    if len(matched) > MAX_PAIRS:
        raise InputError(source, f"has over {MAX_PAIRS:,} pairs", "compare a part of it")
    if not paired:
        remedy = "name its columns, as in --column 'Motile %=total_motility_pct'"
        raise InputError(source, "shares no value with our table", remedy)


def _cautions(
    matched: Sequence["Pair"], paired: Mapping[str, "Paired"], theirs: Readings
) -> list[str]:
    warnings = []
    if len(matched) < ADVISED_PAIRS:
        warnings.append(f"Under {ADVISED_PAIRS} samples give wide intervals, and under 3 no line.")
    for name in dict.fromkeys(name for row in theirs.rows for name in row.values):
        had = {pair.sample for pair in paired[name].pairs} if name in paired else set()
        if absent := [pair.sample for pair in matched if pair.sample not in had]:
            which = ", ".join(absent[:10]) + ", ..." * (len(absent) > 10) if had else "any sample"
            warnings.append(f"{QUANTITIES[name].label} is not in both tables for {which}.")
    if theirs.unknown_columns:
        warnings.append(f"Columns that were not compared: {', '.join(theirs.unknown_columns)}.")
    return warnings


def _starting_protocol(matched: Sequence["Pair"], warnings: list[str]) -> Protocol | None:
    """The built-in protocol that our table names, or else that of its species."""
    words = [row.words or {} for pair in matched for row in pair.ours if row.values]
    names = {each.get("protocol") or each.get("species", "") for each in words}
    name = names.pop().removesuffix("-fitted") if len(names) == 1 else ""
    if name in protocol_names():
        warnings.append(f"The limits are the built-in ones for {name}. Give yours with --protocol.")
        return load_protocol(name)
    warnings.append("No limits are known. Give --protocol to hold both methods to yours.")
    return None


def _write(
    out: Path,
    content: Mapping[str, Any],
    plotted: Mapping[str, "Paired"] | None,
    fits: Mapping[str, "Fit[Any] | None"],
) -> None:
    from vetcasa.studies.comparison.report import comparison_pdf

    files = {
        PROFILES[kind]: fit.toml().encode() for kind, fit in fits.items() if fit and fit.profile
    }
    files[REPORT] = comparison_pdf(content, plotted)
    files[RESULT] = json.dumps(content, indent=2).encode() + b"\n"
    for name, data in files.items():
        with replacing(out / name) as scratch:
            scratch.write_bytes(data)
