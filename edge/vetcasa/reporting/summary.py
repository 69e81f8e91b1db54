"""The few lines that a technician reads."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from vetcasa.core.forms import COARSEST_UM_PER_PX, LEAST_HEAD_UM
from vetcasa.core.notices import CELLS, CONCENTRATION, TOTAL_MOTILITY, Code, Notice
from vetcasa.core.quantities import QUANTITIES, Group, names_in
from vetcasa.core.results import ESTIMATES, FormShares, SampleResult, gate_shares, quantities_of
from vetcasa.quality.scale import SMALL_HEAD_UM

WIDTH = 96
_FIGURE = re.compile(r"\d+(?:[.,+]\d+)*%?")
_KINEMATICS: dict[str, Group] = {"Speeds": "speed", "Ratios": "ratio", "Beat": "beat"}
_WITHHELD = {CELLS: "the count", TOTAL_MOTILITY: "motility and speeds"}
"""What goes with these, where that is more than a quantity's label says."""


def summarise(result: SampleResult) -> str:
    """Return the result as a few lines of plain text."""
    count, values = len(result.fields), quantities_of(vars(result))
    rows = {"Cells per frame": _number(result.cells_per_frame, 1)}
    rows |= {QUANTITIES[name].label: _estimate(result, name) for name in ESTIMATES}
    if grades := result.who_grades_pct:
        given = (f"{grade} {share:.0f}%" for grade, share in grades.items() if share is not None)
        rows["WHO grades"] = "   ".join(given)
    else:
        rows["Classes"] = _series(values, "class")
    rows |= {title: _series(values, group) for title, group in _KINEMATICS.items()}
    shares = gate_shares(vars(result)).items()
    gates = (
        f"{QUANTITIES[n].label} {'not given' if s is None else _text(n, s)}" for n, s in shares
    )
    rows["Gates"] = "   ".join(gates)
    rows["Head length"] = head_length(result)
    if reason := why_no_tail_shares(result):
        rows["Droplets and tails"] = f"not given. {reason}"
    elif result.forms:
        rows |= _form_rows(result.forms)
    if (heads := result.proposed_morphology) and heads.model_sha256:
        share = f"{heads.normal_heads_pct or 0:.0f}%  (a proposal: the model is not validated)"
        rows["Normal heads"] = f"not given. {heads.reason}" if heads.reason else share

    name = " ".join(result.species["name"].split())
    lines = [f"{name}: {count} field{'s' * (count != 1)}, {result.frames:,} frames"]
    repeated = sum(field.frames_repeated or 0 for field in result.fields)
    left_out = sum(sum((field.frames_left_out or {}).values()) for field in result.fields)
    if repeated or left_out:
        used = result.frames - repeated - left_out
        lines[0] += f" ({used:,} used, {repeated:,} repeated, {left_out:,} left out)"
    lines += [f"  {title:<22}{text}" for title, text in rows.items() if text]
    return "\n".join(lines + _warnings(result))


def head_length(result: SampleResult) -> str:
    """Word the measured length of the heads beside the species' own; nothing without pictures."""
    own_um, seen_um = result.species["head_length_um"], result.measured_head_length_um
    if seen_um is None:
        return f"not measured  (the species has {own_um:g} µm)" if result.model else ""
    halo = ", with its halo" * (own_um < SMALL_HEAD_UM)
    return f"{seen_um:.1f} µm{halo}  (the species has {own_um:g} µm)"


def why_no_tail_shares(result: SampleResult) -> str | None:
    """Say why pictures of a species that gets shares of droplets and tail defects gave none."""
    if result.forms:
        return result.forms.reason
    is_coarse = all(field.um_per_px > COARSEST_UM_PER_PX for field in result.fields)
    if is_coarse and result.model and result.species["head_length_um"] >= LEAST_HEAD_UM:
        return f"Tails are judged only at {COARSEST_UM_PER_PX:g} µm per pixel or finer."
    return None


def _number(value: float | None, decimals: int) -> str:
    return "not given" if value is None else f"{value:,.{decimals}f}"


def _text(name: str, value: float) -> str:
    return QUANTITIES[name].text(QUANTITIES[name].rounded(value))


def _estimate(result: SampleResult, name: str) -> str:
    if (interval := result.intervals_95[name]) is None:
        return _number(None, 1)
    low, high = (QUANTITIES[name].number(QUANTITIES[name].rounded(end)) for end in interval)
    return f"{_text(name, getattr(result, name))}  (95% interval {low} to {high})"


def _form_rows(forms: FormShares) -> dict[str, str]:
    basis = "a proposal: the model is not validated" if forms.origin == "proposed" else forms.origin
    rows = {"Droplets and tails": f"({basis}; head shape is not judged)"}
    for name, share in forms.shares_pct.items():
        if share is not None and (ends := forms.intervals_95[name]):
            text = f"{_text(name, share)}  (95% interval {ends[0]:.1f} to {ends[1]:.1f})"
            rows[f"  {QUANTITIES[name].label} "] = text
    return rows


def _series(values: Mapping[str, float | None], group: Group) -> str:
    given = ((name, value) for name in names_in(group) if (value := values[name]) is not None)
    return "   ".join(f"{QUANTITIES[name].label} {_text(name, value)}" for name, value in given)


def _warnings(result: SampleResult) -> list[str]:
    lines = ["Warnings"] if result.warnings else []
    fields = max([result.fields[-1].field, *(notice.field or 0 for notice in result.warnings)])
    for text in warning_texts(result.warnings, fields):
        lines += textwrap.wrap(text, WIDTH, initial_indent="  - ", subsequent_indent="    ")
    return lines


def warning_texts(warnings: Iterable[Notice], fields: int) -> Iterator[str]:
    """Word the warnings. A fault that fields share is told once, with the figures of each."""
    groups: dict[object, list[Notice]] = {}
    for notice in warnings:
        is_shared = notice.field is not None and notice.code != Code.SAME_FIELD
        words = _FIGURE.sub("#", notice.message) if is_shared else notice.message
        groups.setdefault((notice.code, notice.withheld, words), []).append(notice)
    for notices in groups.values():
        first, text = notices[0], _merged(notices)
        if first.field is not None and first.withheld:
            text += f" Withheld: {_plain_names(first.withheld)}."
        if first.field is not None and fields > 1:
            numbers = ", ".join(str(notice.field) for notice in notices)
            text = f"Field{'s' * (len(notices) > 1)} {numbers}: {text}"
        yield text


def _merged(notices: Sequence[Notice]) -> str:
    """Return the first message, with every field's figure wherever they differ."""
    figures = list(zip(*(_FIGURE.findall(notice.message) for notice in notices), strict=True))
    told = iter(each[0] if len(set(each)) == 1 else " / ".join(each) for each in figures)
    text = _FIGURE.sub(lambda _: next(told), notices[0].message)
    if notices[0].code == Code.CORRECTED and len(notices) > 1 and figures:
        text += f" In all: {sum(map(int, figures[0]))}."
    return text


def _plain_names(withheld: tuple[str, ...]) -> str:
    if TOTAL_MOTILITY in withheld:  # with it goes all that depends on motion
        withheld = tuple(
            name for name in withheld if name in (CELLS, CONCENTRATION, TOTAL_MOTILITY)
        )
    labels = (_WITHHELD.get(name) or QUANTITIES[name].label for name in withheld)
    return ", ".join(label if label.isupper() else label.lower() for label in labels)
