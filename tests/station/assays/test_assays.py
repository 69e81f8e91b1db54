import io
import json
import shutil
import zipfile
from contextlib import contextmanager
from functools import cache
from itertools import count
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pytest import approx

from vetcasa.capture.cameras import CameraInfo
from vetcasa.core.errors import InputError, StateError, UnavailableError
from vetcasa.inference.bundle import BUILT_IN_FOLDER
from vetcasa.pipeline.networks import open_networks
from vetcasa.results.entered import Details, Entries
from vetcasa.simulation.smears import simulate_smear
from vetcasa.station import Station, StationSettings
from vetcasa.station.assays import still_store
from vetcasa.station.assays.training_sets import training_zip
from vetcasa.store import Store

BOAR = Details(animal="A", species="boar", objective="40x")


@cache
def smear(stain, seed):
    return simulate_smear(stain=stain, size_px=(480, 400), cells=10, seed=seed).pixels


@contextmanager
def bench(folder, stain="coomassie", seeds=None):
    seeds = iter(seeds or count())
    info = CameraInfo("simulator", "", 480, 400, 30, None, None, locked=True)
    camera = SimpleNamespace(info=info, still=lambda: smear(stain, next(seeds)), next_field=list)
    camera.check_can_film = lambda seconds: None
    scales = [{"objective": "40x", "um_per_px": 0.24}, {"objective": "60x", "um_per_px": 0.2}]
    with (
        Store(folder) as store,
        open_networks() as networks,
        Station(StationSettings(scales=scales), store, camera, networks) as station,
    ):
        yield station, station.assays


def all_as(gallery, label):
    return {cell.id: label for cell in gallery.cells}


def test_a_percentage_waits_for_every_cell_even_over_a_restart(tmp_path):
    with bench(tmp_path) as (station, assays):
        sample = station.start(BOAR)
        assays.capture(sample, "acrosome", stain="Coomassie")
        gallery = assays.capture(sample, "acrosome")
        doubts = [cell.doubt for cell in gallery.cells]
        assert doubts == sorted(doubts, reverse=True)
        assert gallery.values["acrosome_reacted_pct"].origin == "proposed"
        last, *others = gallery.cells
        gallery = assays.confirm(sample, "acrosome", {cell.id: "intact" for cell in others})
        assert gallery.waiting == 1
        assert "acrosome_reacted_pct" not in station.draft().values
    with bench(tmp_path, seeds=[5]) as (station, assays):
        assert assays.gallery(sample, "acrosome") == gallery
        assays.confirm(sample, "acrosome", {last.id: "reacted"}, "op-1")
        value = station.draft().values["acrosome_reacted_pct"]
        assert (value.value, value.origin) == (approx(100 / len(doubts), abs=0.06), "confirmed")

        assays.capture(sample, "acrosome")
        assert "acrosome_reacted_pct" not in station.draft().values
        assays.discard(sample, "acrosome", 3)
        assert station.finish(sample).values["acrosome_reacted_pct"] == value
        pictures = [assays.crop(sample, "acrosome", last.id, whole) for whole in (False, True)]
        pictures.append(assays.picture(sample, "acrosome", 1))
        widths = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1).shape[1] for jpeg in pictures]
        assert widths == [192, 384, 1280]


def test_normal_heads_are_not_normal_forms(tmp_path):
    with bench(tmp_path) as (station, assays):
        sample = station.start(BOAR)
        gallery = assays.capture(sample, "heads")
        assert station.draft().values["head_length_um"].origin == "measured"
        assays.confirm(sample, "heads", all_as(gallery, "normal_head"))
        assert station.draft().values["normal_heads_pct"].value == 100
        assert "normal_forms_pct" not in station.draft().values

        droplet, debris, *_ = (cell.id for cell in gallery.cells)
        forms = all_as(gallery, "normal") | {droplet: "proximal_droplet", debris: "non_sperm"}
        assays.confirm(sample, "heads", forms)
        values, share = station.draft().values, 100 / (len(forms) - 1)
        assert values["normal_heads_pct"].value == 100
        assert values["droplets_pct"].value == approx(share, abs=0.06)
        assert values["normal_forms_pct"].value == approx(100 - share, abs=0.06)


def test_viability_needs_no_confirming(tmp_path):
    with bench(tmp_path, "sybr-pi") as (station, assays):
        sample = station.start(BOAR)
        assert assays.capture(sample, "viability").waiting == 0
        assert station.draft().values["viable_pct"].origin == "measured"
        assays.discard(sample, "viability", 1)
        assert station.draft().assays == ()


def test_a_viability_that_was_edited_by_hand_is_not_marked_measured(tmp_path):
    with bench(tmp_path, "sybr-pi") as (station, assays):
        sample = station.start(BOAR)
        cell = next(c for c in assays.capture(sample, "viability").cells if c.label == "dead")
        for label, origin in (("dead", "measured"), ("live", "entered"), (None, "measured")):
            assays.confirm(sample, "viability", {cell.id: label})
            draft = station.draft()
            said = " ".join(notice.message for notice in draft.warnings)
            assert draft.values["viable_pct"].origin == origin
            assert ("relabelled by hand" in said) == (origin == "entered")
            assert "classified in the viability assay" in said


def test_a_stray_key_in_the_tally_does_not_replace_confirmed_cells(tmp_path):
    with bench(tmp_path) as (station, assays):
        sample = station.start(BOAR)
        assays.confirm(sample, "heads", all_as(assays.capture(sample, "heads"), "normal"))
        confirmed = station.draft().values["normal_forms_pct"]
        station.enter(sample, Entries(tally={"bent_tail": 1}))
        assert station.draft().values["normal_forms_pct"] == confirmed
        assert any("Complete the tally" in notice.message for notice in station.draft().warnings)
        station.enter(sample, Entries(tally={"bent_tail": 20, "normal": 80}))
        assert station.draft().values["normal_forms_pct"].value == 80


def test_a_withheld_value_takes_its_reason_into_the_record(tmp_path):
    with bench(tmp_path) as (station, assays):
        assays.capture(sample := station.start(BOAR), "viability")
        record = station.finish(sample)
        assert record.values["viable_pct"].value is None
        assert sum("glow green or red" in notice.message for notice in record.warnings) == 1
        station.reopen(sample, "wrong slide")
        assays.discard(sample, "viability", 1)
        assert not any("glow" in notice.message for notice in station.draft().warnings)


@pytest.mark.parametrize(("stain", "reports"), [("coomassie", True), ("Giemsa", False)])
def test_a_validated_model_reports_for_its_own_stain_only(tmp_path, stain, reports):
    bundle = shutil.copytree(BUILT_IN_FOLDER / "acrosome-400x", tmp_path / "classifiers" / "ours")
    manifest = json.loads((bundle / "manifest.json").read_text())
    manifest["scope"]["validation"] = {
        **{"species": "boar", "stain": "Coomassie", "um_per_px": 0.24, "crops": 900, "samples": 5},
        **{"sensitivity": 1, "specificity": 1, "mean_error_points": 0, "worst_error_points": 0},
    }
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    with bench(tmp_path) as (station, assays):
        assays.capture(station.start(BOAR), "acrosome", stain=stain)
        assert ("acrosome_reacted_pct" in station.draft().values) == reports


def test_changes_that_the_record_never_took_leave_no_trace(tmp_path, monkeypatch):
    def full_disk(*_):
        raise UnavailableError("disk", "is full", "free some space")

    with bench(tmp_path) as (station, assays):
        sample = station.start(BOAR)
        gallery = assays.capture(sample, "acrosome")
        with monkeypatch.context() as patch, pytest.raises(UnavailableError):
            patch.setattr(station.store.database, "set_state", full_disk)
            assays.confirm(sample, "acrosome", all_as(gallery, "reacted"))
        assert len(station.store.journal.history("stills")) == 1  # the step went with the record
        station.finish(sample)
        station.reopen(sample, "second look")
        assays.confirm(sample, "acrosome", all_as(gallery, "intact"))
        station.cancel(sample)
        assert assays.gallery(sample, "acrosome") == gallery


def test_confirmed_crops_are_a_training_set_by_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(still_store, "KEPT_BYTES", 0)
    with bench(tmp_path) as (station, assays):
        for ending in (station.finish, station.cancel, station.finish):
            sample = station.start(BOAR)
            one, two, *_ = assays.capture(sample, "heads", stain="../Diff Quik").cells
            assays.confirm(sample, "heads", {one.id: "normal", two.id: "coiled_tail"})
            assays.confirm(sample, "heads", {one.id: "pyriform_head"})
            ending(sample)
        for _ in range(2):
            assays.capture(sample := station.start(BOAR), "heads")
            station.finish(sample)
        assert sorted(path.name for path in (tmp_path / "stills").iterdir()) == [*"1235"]
        names = zipfile.ZipFile(io.BytesIO(training_zip(assays.taught_crops()))).namelist()
    inside = {f"{label}/{sample}" for label in ("normal", "abnormal") for sample in (1, 3)}
    folder = "heads-boar-diff-quik-0.24um"
    assert {name.rpartition("/")[0] for name in names} == {
        folder,
        *(f"{folder}/{n}" for n in inside),
    }
    assert len(names) == 5


def test_refusals_change_nothing(tmp_path):
    with bench(tmp_path, seeds=[1, 1]) as (station, assays):
        sample = station.start(BOAR)
        gallery = assays.capture(sample, "acrosome", stain="Coomassie")
        with pytest.raises(StateError, match="same field"):
            assays.capture(sample, "acrosome")
        for other in ({"stain": "Giemsa"}, {"objective": "60x"}):
            with pytest.raises(StateError, match="another stain, scale"):
                assays.capture(sample, "acrosome", **other)
        with pytest.raises(InputError, match="not a label"):
            assays.confirm(sample, "acrosome", {"1-1": "intact", "1-2": "live"})
        with pytest.raises(StateError, match="not in this assay"):
            assays.confirm(sample, "acrosome", {"1-999": "intact"})
        with pytest.raises(StateError, match="changed elsewhere"):
            assays.confirm(sample, "acrosome", {"1-1": "intact"}, before={"1-1": "reacted"})
        with pytest.raises(StateError, match="not open"):
            assays.confirm(sample + 1, "acrosome", {"1-1": "intact"})
        assert assays.gallery(sample, "acrosome") == gallery
