import os
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import vetcasa
from tests.capture.footage import write_video
from tests.cli.running import BULL, refusal, run
from tests.studies import semen
from vetcasa.api.batch_plan import plan_batch
from vetcasa.simulation import simulate_field
from vetcasa.studies.experiments.factors import levels_of, settled, time_axis


def planned(folder, files, levels=(), design=None):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return plan_batch(folder, lambda _: False, levels, design and folder / design)


def test_folders_own_files_and_a_design_give_the_same_factors(tmp_path):
    expected = [{"male": "Ada", "hours": 0.5}, {"male": "007", "hours": 24}]
    clips = {"a.avi": "", "b.avi": ""}
    own = {"a.toml": "Male = 'Ada'\nhours = 0.5", "b.toml": "[factors]\nmale = '007'\nhours = 24"}
    design = {"d.csv": "Trial 3;;\n\nSample;Male;Hours\nA;Ada;0,5\nb.avi;'007;24\n"}
    nested = {"Ada/0.5.avi": "", "007/24/1.avi": "", "007/24/2.avi": ""}
    for plan, order in [
        (planned(tmp_path / "own", clips | own), 1),
        (planned(tmp_path / "design", clips | design, design="d.csv"), 1),
        (planned(tmp_path / "nested", nested, ["male", "hours"]), -1),
    ]:
        assert [sample.factors for sample in plan.samples][::order] == expected
        assert not plan.passed_over and not plan.notes


def test_settings_reach_the_samples_beneath_them_and_are_no_factors(tmp_path):
    files = {
        **{"A/x.avi": "", "A/y.avi": "", "B/x.avi": "", "A.toml": "dilution = '1+19'\nage = 3"},
        "d.csv": "sample,Dilution,note\nB\\x,1+4,thin\nC/x,,\n",
    }
    plan = planned(tmp_path, files, ["male", "extender"], "d.csv")
    given = [[own.settings for own in each.own if own.settings] for each in plan.samples]
    assert given == [[{"dilution": "1+19"}]] * 2 + [[{"dilution": "1+4"}]]
    assert plan.samples[1].factors == {"male": "A", "age": 3, "extender": "y"}
    assert [note.split(": ")[1] for note in plan.notes] == ["A/x, A/y", "C/x"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("dilutoin = '1+9'", "dilutoin: not a known key"),
        ("grade = 'a'", "cannot name a factor"),
        ("male = 'B'", "has male as B, and it is a elsewhere"),
    ],
)
def test_an_own_file_that_would_mislead_fails_its_sample(text, said, tmp_path):
    (sample,) = planned(tmp_path, {"a.avi": "", "a.toml": text}, ["male"]).samples
    assert said in str(sample.problem)


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        ("sample,male\nb,1\n", [], "names none of the samples"),
        ("sample,male\na,1\nA,2\n", [], "line 3: has sample A again"),
        ("sample,dilutoin\na,1+9\n", [], "misspelt setting"),
        ("sample,male\na,x\n", ["--time=male"], "--time male"),
    ],
)
def test_a_bad_design_is_refused_before_any_work(text, flags, said, tmp_path, capfd):
    planned(tmp_path / "day", {"a.avi": "", "d.csv": text})
    flags = [*flags, "--design", tmp_path / "day" / "d.csv", "--out", tmp_path / "out"]
    assert said in refusal(capfd, "batch", tmp_path / "day", *BULL, *flags)


@pytest.mark.parametrize(
    ("levels", "times"),
    [
        (["0", "2,5", "10"], [0, 2.5, 10]),
        (["T0", "T2"], [0, 2]),
        (["0", "2 h", "30min"], [0, 2, 0.5]),
    ],
)
def test_time_is_read_from_its_levels(levels, times):
    factors = settled([{"male": "1", "storage_time": level} for level in levels])
    name, _, when = time_axis(levels_of(factors), None)
    assert [when[each[name]] for each in factors] == times


def test_subpopulations_are_found_and_their_shares_follow_the_truth(tmp_path):
    rng, samples, factors, truth = np.random.default_rng(0), {}, {}, []
    kinds = (
        (25, 0.5, 0.8),
        (60, 9, 5),
        (130, 0.3, 2),
    )  # sluggish, circling widely, fast and straight
    for male, hours in product("AB", (0, 24, 48)):
        counts = np.array([10 + hours // 2, 10 + 15 * (male == "B"), 40 - hours // 2])
        parts = [
            semen.swimmers(rng, count, speed * rng.normal(1, 0.08, (count, 1)), turn, amplitude)
            for count, (speed, turn, amplitude) in zip(counts, kinds, strict=True)
        ]
        samples[name := f"{male}{hours}"] = semen.with_dead(rng, np.vstack(parts), 20)
        factors[name] = {"male": male, "hours": hours}
        truth.append(100 * counts / counts.sum())
    done = semen.write_batch(tmp_path, samples, factors=factors)
    table, cells = pd.read_csv(done.table), pd.read_csv(tmp_path / "cells.csv")
    shares = table.filter(like="subpopulation").to_numpy()
    order = pd.read_csv(tmp_path / "subpopulations.csv")["vsl_um_s"].to_numpy().argsort()[[1, 0, 2]]
    assert shares[:, order] == approx(np.array(truth), abs=3)
    assert cells.groupby("sample")["weight"].sum().tolist() == approx(table["cells_per_frame"])
    assert cells["subpopulation"].isna().sum() == approx(6 * 20, abs=4)
    assert cells.query("male == 'B' and hours == 24")["sample"].unique().tolist() == ["B24"]
    plots = {path.stem for path in (tmp_path / "plots").iterdir()}
    assert {"total_motility_pct", "alh_um", "subpopulation_3_pct", "subpopulations"} < plots


@pytest.mark.slow
def test_36_samples_go_from_folders_to_plots_in_one_command(tmp_path):
    options = {"cells": 15, "size_px": (192, 160), "fps": 50, "duration_s": 0.5}
    clips = []
    for seed in range(12):
        field = simulate_field(motile_fraction=0.9 - 0.3 * (seed // 4), seed=seed, **options)
        pictures = [frame.pixels for frame in field.frames()]
        clips.append(write_video(tmp_path / f"{seed}.avi", pictures, 50, "rawvideo", "gray"))
    for male, extender, day in product(range(4), range(3), range(3)):
        folder = tmp_path / "trial" / f"Bull {male + 9}" / ("Tris", "$milk$", "Andromed")[extender]
        folder.mkdir(parents=True, exist_ok=True)
        os.link(clips[4 * day + (male + extender * male) % 4], folder / f"{24 * day}h.avi")
    out = tmp_path / "out"
    assert (
        run("batch", tmp_path / "trial", *BULL, "--levels=male,extender,hours", "--out", out) == 0
    )
    table = pd.read_csv(out / "samples.csv")
    by_time = table.groupby("hours")["total_motility_pct"].mean()
    assert len(table) == 36 and by_time["0h"] > by_time["24h"] > by_time["48h"]
    assert len([*(out / "plots").glob("*.png")]) >= 18
    vetcasa.regrade_batch(out, species="bull", out=tmp_path / "again")
    for name in ("samples.csv", "cells.csv", "subpopulations.csv"):
        assert (tmp_path / "again" / name).read_bytes() == (out / name).read_bytes()
