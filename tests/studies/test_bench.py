"""What the bench gives to a comparison: its own count, previews, and limits on gates."""

import csv
import io

import pypdf
import pytest

import vetcasa
from tests.station.benches import QUICK, analyzer, with_fields
from vetcasa.core.errors import InputError
from vetcasa.profiles import Gate, Limit, Species, load_species
from vetcasa.reporting.daily import CsvSettings, daily_csv
from vetcasa.reporting.sheet import sample_pdf
from vetcasa.results.entered import Entries, Mark
from vetcasa.screen.showing import shown_record


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    with analyzer(tmp_path_factory.mktemp("bench"), objective="10x") as running:
        yield running.station


def finished(station, entries=None, **details):
    sample = with_fields(station, **details)
    if entries:
        station.enter(sample, entries)
    return station.finish(sample)


def test_routine_work_builds_a_comparison_of_concentrations(station, tmp_path):
    extended = {"volume_ml": 4, "extender_added_ml": 4, "drawn_from": "extended"}
    records, counts = [], []
    for details in ({}, {}, extended):
        sample = with_fields(station, **details)
        counts.append(station.draft().values["concentration_m_per_ml"].value)
        typed = {"concentration_m_per_ml": 1.2 * counts[-1], "concentration_drawn_from": "raw"}
        station.enter(sample, Entries(**typed))
        records.append(station.finish(sample))
    content = daily_csv([*records, finished(station)], CsvSettings())
    rows = [*csv.DictReader(io.StringIO(content.decode("utf-8-sig")))]
    assert [float(row["measured_concentration_m_per_ml"]) for row in rows[:3]] == counts
    (tmp_path / "day.csv").write_bytes(content)
    found = vetcasa.compare(tmp_path / "day.csv")
    assert [*found["values"]] == ["concentration_m_per_ml"] and found["pairs"] == 3
    assert found["fits"]["chamber"]["factor"] == 1.2


def test_a_preview_equals_analysing_again_and_stores_nothing(station):
    sample = with_fields(station)
    station.mark(sample, 1, [Mark(kind="missed", x=3, y=3, frame=0, grade="static")])
    stored = station.finish(sample)
    strict = load_species("bull").model_copy(update={"progressive": Gate(vap_um_s=100, str_pct=90)})
    preview = station.review.regraded(sample, strict)
    assert preview.result.progressive_motility_pct < stored.result.progressive_motility_pct
    assert station.review.regraded(sample, stored.species).result == stored.result
    assert station.review.record(sample).revision == 1
    for change, said in [
        ({"head_length_um": 8}, "heads"),
        ({"running_mean": {"points": 5}}, "path"),
    ]:
        with pytest.raises(InputError, match=said):
            station.review.regraded(sample, Species.model_validate(strict.model_dump() | change))
    station.setup.save(strict)
    try:
        assert station.reanalyse(sample, "new cut-offs").result == preview.result
    finally:
        station.setup.remove("species", "bull")


def test_the_cut_offs_are_fitted_to_stored_samples(station, tmp_path):
    records = [finished(station, animal=f"S{number}") for number in range(10)]
    hidden = load_species("bull").model_copy(update={"progressive": Gate(vap_um_s=100, str_pct=70)})
    shares = {r.sample: station.review.regraded(r.sample, hidden).result for r in records}
    rows = "".join(f"{n},{each.progressive_motility_pct:.2f}\n" for n, each in shares.items())
    (tmp_path / "lab.csv").write_text("sample,progressive_motility_pct\n" + rows)
    (tmp_path / "day.csv").write_bytes(daily_csv(records, CsvSettings()))
    tables = tmp_path / "day.csv", tmp_path / "lab.csv"
    assert "--data-dir" in vetcasa.compare(*tables)["fits"]["species"]["reason"]
    fit = vetcasa.compare(*tables, data_dir=station.store.folder)["fits"]["species"]
    errors = fit["progressive_motility_pct"]
    assert errors["cross_validated_error_points"] < 2 < errors["error_before_points"]


def test_a_named_gate_carries_a_limit_and_reaches_every_report(station):
    changes = {"name": "gated", "gates": {"very_fast": {"vap_um_s": {"minimum": 100}}}}
    station.setup.save(Species.model_validate(load_species("bull").model_dump() | changes))
    name, records = "gate_very_fast_pct", []
    for species, most in (("gated", 1), ("gated", 99), ("bull", 99)):
        rules = {"species": species, "limits": {name: Limit(maximum=most)}, "min_cells": 10}
        station.setup.save(QUICK.model_copy(update=rules | {"name": "gates"}))
        records.append(finished(station, protocol="gates"))
    assert [each.verdict.outcome for each in records] == ["fail", "pass", "incomplete"]
    record, share = records[0], records[0].values[name].value
    assert share == pytest.approx(record.result.gates_pct["very_fast"], abs=0.05)
    assert record.verdict.checks[0].reason == f"Very fast {share}% is above the maximum of 1.0%"
    assert station.review.record(record.sample).values[name].value == share
    assert shown_record(record)["shown"][name]["number"] == str(share)
    assert f"very_fast: {share}".encode() in daily_csv([record], CsvSettings())
    (page,) = pypdf.PdfReader(io.BytesIO(sample_pdf(record, lab_name=""))).pages
    assert page.extract_text().count("Very fast") >= 2
