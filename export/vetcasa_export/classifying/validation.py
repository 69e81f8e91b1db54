"""The bar that a model must pass on a lab's held-back crops before it may report by itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.forms import UNCLEAR
from vetcasa.inference.manifest import Validation
from vetcasa.morphology.classifier import NON_SPERM, CropClassifier, TrainingSet
from vetcasa_export.classifying.sets import Labelled

LEAST_SAMPLES, LEAST_HEADS_PER_SAMPLE = 3, 50
LEAST_HEADS, LEAST_OF_EACH = 300, 50
LEAST_SENSITIVITY = LEAST_SPECIFICITY = 0.85
LEAST_JUDGED_SHARE = 0.75
MEAN_ERROR_POINTS, WORST_ERROR_POINTS = 3, 7


@dataclass(frozen=True)
class Outcome:
    validation: Validation | None
    """None if it did not pass."""
    text: str


def verdicts(classifier: CropClassifier, labelled: Labelled) -> NDArray[np.str_]:
    probabilities = classifier.probabilities(labelled.crops, labelled.species)
    return np.array(classifier.classes)[probabilities.argmax(axis=1)]


def judge(given: NDArray[np.str_], held: Labelled, key: str, described: TrainingSet) -> Outcome:
    """`given` are the model's classes for the crops, and `key` the class that is reported."""
    shares = [key]
    if described.assay == "forms":  # each form is reported, and `unclear` is no verdict
        shares, judged = list(np.union1d(given, held.labels)), given != UNCLEAR
        if judged.mean() < LEAST_JUDGED_SHARE:
            return Outcome(None, f"Not validated: it judges only {judged.mean():.0%} of the cells.")
        given, held = given[judged], held[judged]
    heads = held.labels != NON_SPERM
    names, counts = np.unique(held.samples[heads], return_counts=True)
    names = names[counts >= LEAST_HEADS_PER_SAMPLE]
    positive, negative = held.labels == key, heads & (held.labels != key)
    for count, least, what in (
        (len(names), LEAST_SAMPLES, f"samples of {LEAST_HEADS_PER_SAMPLE} heads or more"),
        (heads.sum(), LEAST_HEADS, "heads"),
        (positive.sum(), LEAST_OF_EACH, f"{key} heads"),
        (negative.sum(), LEAST_OF_EACH, f"heads that are not {key}"),
    ):
        if count < least:
            cause = f"it takes {least} held-back {what}, and there are {count}"
            return Outcome(None, f"Not validated: {cause}. Confirm more samples.")

    def percent(classes: NDArray[np.str_]) -> NDArray[np.float64]:
        return 100 * (classes[:, None] == shares).sum(axis=0) / max((classes != NON_SPERM).sum(), 1)

    samples = [held.samples == name for name in names]
    errors = [abs(percent(given[rows]) - percent(held.labels[rows])).max() for rows in samples]
    # A head that is thrown out as debris is wrong, whichever kind it was.
    found = Validation(
        **described.model_dump(exclude={"assay"}),
        crops=len(held),
        samples=len(names),
        sensitivity=np.mean(given[positive] == key),
        specificity=float(np.mean(~np.isin(given[negative], (key, NON_SPERM)))),
        mean_error_points=float(np.mean(errors)),
        worst_error_points=max(errors),
    )
    passed = (
        found.sensitivity >= LEAST_SENSITIVITY
        and found.specificity >= LEAST_SPECIFICITY
        and found.mean_error_points <= MEAN_ERROR_POINTS
        and found.worst_error_points <= WORST_ERROR_POINTS
    )
    verdict = f"Validated for {found.species}, {found.stain}" if passed else "Not validated"
    text = (
        f"{verdict}. On {found.crops:,} held-back crops of {found.samples} samples, for {key}:\n"
        f"  sensitivity {found.sensitivity:.3f} (at least {LEAST_SENSITIVITY})\n"
        f"  specificity {found.specificity:.3f} (at least {LEAST_SPECIFICITY})\n"
        f"  a sample's percentage is off by {found.mean_error_points:.1f} points on average "
        f"(at most {MEAN_ERROR_POINTS}), {found.worst_error_points:.1f} at worst "
        f"(at most {WORST_ERROR_POINTS})"
    )
    return Outcome(found if passed else None, text)
