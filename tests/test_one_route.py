"""The same clips and details give the same result, whichever way they come in."""

import csv
import json
import shutil
import tempfile
from itertools import count, cycle, islice
from pathlib import Path

import av
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import vetcasa
from tests.cli.running import BULL, analyze, refusal, run
from tests.station.benches import analyzer, clips, with_fields
from tests.waiting import until
from vetcasa.api.dosing import DoseRequest, assess_request
from vetcasa.core.quantities import QUANTITIES
from vetcasa.core.results import quantities_of

CONCENTRATION = "concentration_m_per_ml"
COUNTING = ["--chamber", "plain-20", "--dilution"]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """The station, and the clips in the order in which its camera will show them."""
    with analyzer(tmp_path_factory.mktemp("data")) as running:
        yield running.station, cycle(clips()), count()


def comparable(result):
    """Without the files' names, and the remedy for a repeated field, which names one."""
    for field in result["fields"]:
        del field["source"]
    for warning in result["warnings"]:
        if warning["code"] == "same_field":
            del warning["message"]
    return result


def dosed(path):
    """The record that `doses` makes of a result, with no option."""
    options = dict.fromkeys(DoseRequest.model_fields) | {"result": path}
    return assess_request(DoseRequest.of(options | {"confirm_dilution": 0, "confirm_volume": 0}))


def codes(found):
    return [warning.code for warning in found.warnings]


def through_the_inbox(station, name, paths, details):
    inbox, before = station.store.folder / "inbox", station.store.search(limit=1)
    (inbox / name).mkdir(parents=True)
    for number, path in enumerate(paths, 1):
        shutil.copy(path, inbox / name / f"{number}.mp4")
    sheet = details | {"animal": name, "species": "bull", "um_per_px": 1}
    (inbox / f"{name}.toml").write_text(
        "".join(f"{k} = {json.dumps(v)}\n" for k, v in sheet.items())
    )
    until(lambda: station.store.search(limit=1) != before)
    return station.store.get(station.store.search(limit=1)[0].sample)


@settings(max_examples=4)
@example(3, "1+999", "leja-20", "fresh", False)
@example(2, "1+0", "plain-20", "thawed", False)
@example(1, "1+0", "plain-20", None, False)
@example(1, "1+9", "plain-20", None, False)
@given(
    st.integers(1, 3),
    st.sampled_from(["1+0", "1+9", "2+37.5", "1+999"]),
    st.sampled_from(["plain-20", "leja-20", "makler-10"]),
    st.sampled_from([None, "fresh", "cooled", "thawed"]),
    st.booleans(),
)
def test_every_route_agrees(bench, fields, dilution, chamber, state, confirmed):
    station, shown, names = bench
    paths = list(islice(shown, fields))
    shared = {"dilution": dilution, "chamber": chamber} | ({"state": state} if state else {})
    details = shared | {"dilution_confirmed": confirmed}

    filmed = station.finish(with_fields(station, fields, **details))
    dropped = through_the_inbox(station, f"s{next(names)}", paths, details)
    called = vetcasa.analyze(
        paths, species="bull", um_per_px=1, confirm_dilution=confirmed, **shared
    )
    options = [f"--{name}={value}" for name, value in shared.items()]
    with tempfile.TemporaryDirectory() as out:
        typed = analyze(Path(out), *paths, *BULL, *options, *["--confirm-dilution"] * confirmed)
        again = dosed(out)

    expected = comparable(typed)
    assert comparable(called.to_dict()) == expected
    assert codes(again) == codes(called) == codes(filmed)
    assert again.values[CONCENTRATION].value == filmed.values[CONCENTRATION].value
    if state is None:  # the bench takes it for fresh, and withholds what is only warned of here
        counted = filmed.result.concentration_m_per_ml or filmed.result.implausible_m_per_ml
        assert called.concentration_m_per_ml == (counted if confirmed or counted <= 3000 else None)
        expected = comparable(again.result.to_dict())
    assert len(expected["fields"]) == min(fields, 2)
    for result in (again.result, dropped.result, filmed.result):
        assert comparable(result.to_dict()) == expected
    assert filmed.values == dropped.values
    assert {name: value.value for name, value in filmed.values.items()} == {
        name: value and QUANTITIES[name].rounded(value)
        for name, value in quantities_of(expected).items()
    }
    for record in (filmed, dropped):
        assert record.warnings == record.result.warnings


def test_an_impossible_concentration_is_withheld_until_it_is_confirmed(tmp_path, capfd):
    result = analyze(tmp_path, clips()[0], *BULL, *COUNTING, "1+999")
    assert result[CONCENTRATION] is result["fields"][0][CONCENTRATION] is None
    assert result["intervals_95"][CONCENTRATION] is None
    (doubt,) = (w for w in result["warnings"] if w["code"] == "implausible_dilution")
    assert doubt["withheld"] == [CONCENTRATION] and "1+999" in doubt["message"]
    assert run("doses", tmp_path, "--volume-ml", 5) == 1
    assert "implausible" in capfd.readouterr().out
    assert dosed(tmp_path).result.implausible_m_per_ml == result["implausible_m_per_ml"] > 20_000
    result = analyze(tmp_path, clips()[0], *BULL, *COUNTING, "1+999", "--confirm-dilution")
    assert result[CONCENTRATION] > 20_000 and result["dilution_confirmed"]


def test_a_low_concentration_is_withheld_only_in_semen_said_to_be_fresh(tmp_path, capfd):
    arguments = clips()[0], *BULL, *COUNTING, "1+0"
    assert 20 < analyze(tmp_path, *arguments)[CONCENTRATION] < 40
    assert "outside the usual 200 to 3000" in capfd.readouterr().out
    assert analyze(tmp_path, *arguments, "--state", "Fresh")[CONCENTRATION] is None
    assert "thawed" in refusal(capfd, "analyze", *arguments, "--state", "warm", "--out", tmp_path)


def recode(source, path, first=0):
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream("libx264", 50, options={"crf": "26"})
        stream.width, stream.height = old.streams.video[0].width, old.streams.video[0].height
        for frame in islice(old.decode(video=0), first, None):
            new.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"))))
        new.mux(stream.encode())
    return path


def test_copies_of_a_clip_count_once(tmp_path, capfd):
    one, other = clips()
    (folder := tmp_path / "in/sample").mkdir(parents=True)
    inputs = [
        *(shutil.copy(one, folder / f"{number}.mp4") for number in (1, 2)),
        recode(one, folder / "3.mp4"),
        shutil.copy(other, folder / "4.mp4"),
        recode(other, folder / "5.mp4", first=6),
    ]
    plain = analyze(tmp_path / "plain", one, other, *BULL)
    result = analyze(out := tmp_path / "out", *inputs, *BULL)
    assert "5.mp4 shows the same cells as field 4" in capfd.readouterr().out
    assert [w["field"] for w in result["warnings"] if w["code"] == "same_field"] == [2, 3, 5]
    for name in ("cells_graded", "intervals_95", "kinematics"):
        assert result[name] == plain[name]
    with (out / "cells.csv").open() as file:
        assert {row["field"] for row in csv.DictReader(file)} == {"1", "4"}

    tracks = sorted(out.glob("*.tracks.txt"))
    assert [path.name for path in tracks] == ["field-1.tracks.txt", "field-4.tracks.txt"]
    measured = vetcasa.measure(tracks * 4, species="bull", fps=50, um_per_px=1)
    assert [field.field for field in measured.fields] == [1, 2]
    (row,) = vetcasa.batch(folder.parent, species="bull", um_per_px=1, out=tmp_path / "b").samples
    assert comparable(row.result) == comparable(result)
