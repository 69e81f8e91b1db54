from pytest import approx

from vetcasa.core.results import ModelInfo
from vetcasa.morphology.cells import Cell, HeadSize
from vetcasa.pipeline.assaying import AssayMethod
from vetcasa.results.stills import assay_findings


def method(assay):
    return AssayMethod(assay, "boar", 8.7, 40, "", 0.2, ModelInfo("", "", ""), None, "", False)


def cells(size=None, **counts):
    labels = [label for label, count in counts.items() for _ in range(count)]
    return [Cell(0, 0, 0, (), False, size, label) for label in labels]


def test_the_ratio_is_pooled_and_also_a_mean_over_images_that_hold_cells():
    fields = [cells(reacted=1, intact=9, non_sperm=5), [], cells(reacted=27, intact=3)]
    values = assay_findings(method("acrosome"), fields).values
    assert values["acrosome_reacted_pct"].value == approx(70)
    assert values["acrosome_reacted_mean_pct"].value == approx(50)
    assert values["acrosome_reacted_pct"].cells == 40


def test_only_a_confirmed_label_takes_an_object_out_of_the_sizes():
    fields = [
        cells(HeadSize(9, 4.5, 32, 22), normal_head=3),
        cells(HeadSize(5, 4.5, 18, 15), non_sperm=1),
        cells(None, bent_tail=1, pyriform_head=1),
    ]
    proposed, confirmed = (
        assay_findings(method("heads"), fields, confirmed=c) for c in (False, True)
    )
    assert (proposed.cells, proposed.values["head_length_um"].value) == (6, 8)
    assert (confirmed.cells, confirmed.values["head_length_um"].value) == (5, 9)
    assert confirmed.values["normal_heads_pct"].value == 80
    origins = [found.values["normal_heads_pct"].origin for found in (proposed, confirmed)]
    assert origins == ["proposed", "confirmed"]


def test_a_crumb_or_a_pair_of_heads_stays_out_of_the_means():
    sizes = [HeadSize(4, 2, 7, 10), *[HeadSize(9, 4.5, 32, 22)] * 5, HeadSize(11, 6, 56, 29)]
    found = assay_findings(method("heads"), [cells(size, normal_head=1) for size in sizes])
    assert (found.values["head_area_um2"].value, found.values["head_area_um2"].cells) == (32, 5)


def test_a_handful_of_cells_gives_no_percentage():
    found = assay_findings(method("viability"), [cells(live=3, dead=1)])
    assert (found.cells, found.values["viable_pct"].value) == (4, None)
