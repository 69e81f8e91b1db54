"""Droplets and tail defects: on real cells, on simulated samples, after confirming, and the cost.

python benchmarks/forms.py [real] [simulated] [confirming] [cost]
"""

import argparse
import csv
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import vetcasa
from vetcasa.core.forms import DEFECTS, FIELD_FORMS, PLUMP_HEAD_UM, UNCLEAR
from vetcasa.core.quantities import DEFECT_SHARES, DROPLETS
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.networks import open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.profiles import load_protocol, load_species
from vetcasa.results.forms.confirming import next_questions
from vetcasa.results.forms.counting import JudgedField, count_forms
from vetcasa.results.forms.finding import form_shares
from vetcasa.simulation import simulate_field

DATA = Path(__file__).resolve().parents[2] / "shared/data"
NO_MOTILITY = SimpleNamespace(total_motility_pct=None, progressive_motility_pct=None)
BENCHES = (("negative-phase", 0.7), ("positive-phase", 1.0), ("positive-phase", 0.55))
FIELD_UM = (480, 360)


def real_cells(folder, model=None):
    """Count the forms that `detect` gives the labelled cells, by label."""
    with tempfile.TemporaryDirectory() as scratch:
        out, sources = Path(scratch) / "found.csv", [folder / "clip.mp4", folder / "still.jpg"]
        vetcasa.detect(
            sources, species="boar", um_per_px=0.7, out=out, forms=True, form_model=model
        )
        found = defaultdict(list)
        for row in csv.DictReader(out.read_text().splitlines()):
            if row["class"] == "sperm":
                found[Path(row["source"]).name, row["frame"]].append(row)
    counts = defaultdict(Counter)
    for label in csv.DictReader((folder / "forms.csv").read_text().splitlines()):
        rows = found[label["source"], label["frame"]]
        gaps = [np.hypot(*(float(row[k]) - float(label[k]) for k in "xy")) for row in rows]
        counts[label["form"]][rows[np.argmin(gaps)]["form"] if min(gaps) < 6 else "not found"] += 1
    return counts


def real(options):
    for label, given in real_cells(options.data / "negative-phase", options.model).items():
        print(f"{label:18}{given.total():4}  {dict(given.most_common())}")


def observer_for(networks, species, um_per_px, model):
    size = {"head_length_um": species.head_length_um, "um_per_px": um_per_px}
    return Observer(networks, **size, cores=1, morphology=species, form_model=model)


def sample_errors(networks, name, defects, seed, model=None, beads_per_mm2=0):
    """Analyse 400 cells. Return each share's error in points, the greatest gap between the errors
    for swimmers and for dead cells, and the share judged. A withheld sample gives None."""
    (contrast, um_per_px), species = BENCHES[seed % len(BENCHES)], load_species(name)
    size_px = tuple(2 * round(side / um_per_px / 2) for side in FIELD_UM)
    observer, fields = observer_for(networks, species, um_per_px, model), []
    truth, given = np.zeros((2, 2, len(FIELD_FORMS)))
    for number in range(1, 5):
        bench = {"um_per_px": um_per_px, "size_px": size_px, "contrast": contrast}
        field = simulate_field(
            name, cells=100, motile_fraction=0.5, duration_s=0.6, fps=30, seed=10 * seed + number,
            defects=defects, globules_per_mm2=beads_per_mm2, **bench,
        )  # fmt: skip
        measured = measure_field(observer.clip(field.frames(), source="", fps=30), species)
        fields.append(count_forms(number, measured, {}))
        np.add.at(truth, (field.motile.astype(int), field.forms), 1)
        given += fields[-1].cells[0], fields[-1].cells[1:].sum(axis=0)
    found = form_shares(fields, load_protocol("generic"), NO_MOTILITY)
    if found.reason:
        return None
    if species.head_length_um <= PLUMP_HEAD_UM:
        truth[:, -2] = 0  # the shares are of the cells that have tails
    true_pct = 100 * truth.sum(axis=0)[1:-1] / truth.sum()
    errors = np.array([found.shares_pct[DEFECT_SHARES[d]] for d in DEFECTS], float) - true_pct
    if species.head_length_um <= PLUMP_HEAD_UM:
        errors[-1] = np.nan  # not reported
    # Loose heads cannot swim, so the two are compared on the cells that have tails.
    dead, swimming = (
        100 * (g[1:-2] / g[:-2].sum() - t[1:-2] / t[:-2].sum())
        for g, t in zip(given, truth, strict=True)
    )
    return (
        errors,
        np.abs(swimming - dead).max(),
        1 - found.cells[UNCLEAR] / sum(found.cells.values()),
    )


def simulated(options):
    """Each defect in turn takes up to 40%, and the others up to 4% each."""
    print(f"{'':30}" + "".join(f"{name[:8]:>9}" for name in DEFECTS) + "   swim-dead  judged")
    with open_networks() as networks:
        for kind, name in enumerate(options.species):
            for at, defect in enumerate(DEFECTS):
                rng = np.random.default_rng(seed := options.seed + 7 * kind + at)
                defects = dict(zip(DEFECTS, rng.uniform(0, 0.04, len(DEFECTS)), strict=True))
                defects[defect] = (0.4, 0.25, 0.1)[(at + kind) % 3]
                title = f"{name}, {defects[defect]:.0%} {defect}"
                if not (found := sample_errors(networks, name, defects, seed, options.model)):
                    print(f"{title:30} withheld")
                    continue
                errors = "".join(f"{error:9.1f}" for error in found[0])
                print(f"{title:30}{errors}{found[1]:12.1f}{found[2]:8.0%}", flush=True)
            few = dict.fromkeys(DEFECTS, 0.02)
            clean, yolk = (
                sample_errors(networks, name, few, options.seed + kind, options.model, beads)
                for beads in (0, 3000)
            )
            added = f"{(yolk[0] - clean[0])[:2].sum():.1f} points" if clean and yolk else "withheld"
            print(f"{name}: droplets added by 3,000 beads per mm²: {added}")


def confirm_sample(rng, shares, miss, false, protocol):
    """Draw 400 cells, propose their forms with a bias, and answer truly for as long as asked.

    The model calls `miss` of the defects normal, and `false` of the normal cells defective.
    """
    true = rng.choice(len(DEFECTS) + 1, 400, p=[1 - sum(shares), *shares])
    wrong = rng.random(400) < np.where(true > 0, miss, false)
    proposed = np.where(wrong, np.where(true > 0, 0, rng.choice([1, 2, 2, 4], 400)), true)
    proposed[rng.random(400) < np.where(true > 0, 0.15, 0.08)] = FIELD_FORMS.index(UNCLEAR)
    cells = np.outer([1, 0, 0], np.bincount(proposed, minlength=len(FIELD_FORMS))).astype(float)
    field, seed = (
        JudgedField(1, np.arange(400), proposed, np.ones(400), cells, {}),
        rng.integers(2**30),
    )
    while (found := form_shares([field], protocol, NO_MOTILITY)).answers_wanted:
        said = {q.track: FIELD_FORMS[true[q.track]] for q in next_questions([field], int(seed))}
        field = replace(field, answers=field.answers | said)
    return found


def coverage(samples, seed=0):
    """Return, by value, how often the interval holds the truth, under models of mixed bias."""
    rng, protocol, covered = np.random.default_rng(seed), load_protocol("boar"), Counter()
    for _ in range(samples):
        shares = rng.dirichlet([2, 3, 1, 1, 1, 1]) * rng.uniform(0.05, 0.5)
        found = confirm_sample(rng, shares, rng.uniform(0, 0.6), rng.uniform(0, 0.15), protocol)
        truth = dict(zip(DEFECT_SHARES.values(), shares, strict=True))
        truth |= {DROPLETS: shares[:2].sum(), "sound_tails_pct": 1 - shares.sum()}
        for name, share in truth.items():
            low, high = found.intervals_95[name]
            covered[name] += low <= 100 * share <= high
    return {name: count / samples for name, count in covered.items()}


def looks_needed(droplets, samples, seed=0):
    """Return the cells looked at in boar samples with these droplets, and 2% of the rest."""
    rng, protocol = np.random.default_rng(seed), load_protocol("boar")
    shares = [droplets / 3, 2 * droplets / 3, *[0.005] * 4]
    return [confirm_sample(rng, shares, 0.1, 0.01, protocol).answers for _ in range(samples)]


def confirming(options):
    for name, share in coverage(options.samples).items():
        print(f"{name:26} covered in {share:.1%}")
    for droplets in (0.01, 0.03, 0.05, 0.1, 0.15, 0.35):
        looks = np.array(looks_needed(droplets, options.samples // 8))
        print(
            f"{droplets:4.0%} droplets: {np.mean(looks <= 24):.0%} need 24; mean {looks.mean():.0f}"
        )


def cost(options):
    """The CPU time of a one-second field of 500 cells, with and without forms."""
    species, defects = load_species("boar"), dict.fromkeys(DEFECTS, 0.04)
    field = simulate_field("boar", cells=500, um_per_px=0.7, size_px=(1280, 960), defects=defects)
    frames, times_s = list(field.frames()), defaultdict(list)
    with open_networks() as networks:
        plain = Observer(networks, head_length_um=species.head_length_um, um_per_px=0.7, cores=1)
        judging = observer_for(networks, species, 0.7, options.model)
        for observer in (plain, judging) * 4:
            start_s = time.process_time()
            measure_field(observer.clip(frames, source="", fps=60), species)
            times_s[observer].append(time.process_time() - start_s)
    without, with_forms = (min(each) for each in times_s.values())
    print(f"{without:.3f} s without, {with_forms:.3f} s with: {with_forms / without - 1:+.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, simulated, confirming, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--model", type=Path, help="a bundle in place of the built-in model")
    parser.add_argument("--species", nargs="+", default=["boar", "bull", "stallion"])
    parser.add_argument("--samples", type=int, default=800, help="for confirming")
    parser.add_argument("--seed", type=int, default=0)
    chosen = parser.parse_args()
    for name in chosen.parts:
        parts[name](chosen)
