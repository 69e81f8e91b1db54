import pytest

from tests.station.benches import QUICK, analyzer, clips, started, with_fields
from vetcasa.core.errors import InputError, StateError
from vetcasa.profiles import Chamber
from vetcasa.results.entered import Details, Entries
from vetcasa.results.sample import Assay


@pytest.fixture
def station(tmp_path):
    with analyzer(tmp_path, objective="10x") as running:
        yield running.station


def amend(station, **changes):
    draft = station.draft()
    station.amend(draft.sample, draft.details.model_copy(update=changes))
    return station.draft()


def test_a_confirmation_is_withdrawn_by_whatever_changes_the_concentration(station):
    extended = {"volume_ml": 5, "extender_added_ml": 5, "drawn_from": "extended"}
    sample = with_fields(station, **extended)
    changes = {"dilution": "1+99", "chamber": "makler-10", "volume_ml": 1, "extender_added_ml": 9}
    for name, value in (changes | {"drawn_from": "raw"}).items():
        assert amend(station, dilution_confirmed=True).details.dilution_confirmed
        assert not amend(station, **{name: value}).details.dilution_confirmed, name
    amend(station, dilution_confirmed=True)
    assert amend(station, note="checked", volume_ml=7).details.dilution_confirmed
    station.finish(sample)
    assert station.reanalyse(sample, "check").details.dilution_confirmed
    assert not station.reanalyse(sample, "scale", um_per_px=0.8).details.dilution_confirmed


def test_a_confirmation_does_not_pass_to_another_entered_count(station):
    sample = with_fields(station, dilution_confirmed=True)
    station.enter(sample, Entries(concentration_m_per_ml=5))
    assert not station.draft().details.dilution_confirmed


def test_a_species_of_the_laboratory_s_own_can_be_amended_and_reopened(station):
    station.setup.save(station.setup.species("ram").model_copy(update={"name": "alpaca"}))
    sample = station.start(Details(animal="A", species="alpaca"))
    assert amend(station, volume_ml=2).details.volume_ml == 2
    station.enter(sample, Entries(concentration_m_per_ml=100))
    station.finish(sample)
    station.reopen(sample, "a note")
    assert amend(station, note="thin").protocol.species == "alpaca"


def test_a_sample_outlives_the_settings_that_it_started_with(station):
    station.setup.save(Chamber(name="own", depth_um=12, correction_factor=1))
    with_fields(station, chamber="own")
    station.setup.remove("protocol", QUICK.name)
    station.setup.remove("chamber", "own")
    draft = amend(station, animal="B2")
    assert (draft.protocol, draft.result.chamber["depth_um"]) == (QUICK, 12)


def test_a_sample_is_analysed_again_after_its_species_and_chamber_are_removed(station):
    station.setup.save(Chamber(name="own", depth_um=12, correction_factor=1))
    station.setup.save(station.setup.species("bull").model_copy(update={"name": "yak"}))
    first = station.finish(with_fields(station, protocol="generic", species="yak", chamber="own"))
    station.setup.remove("chamber", "own")
    station.setup.remove("species", "yak")
    assert station.reanalyse(first.sample, "a new model").result == first.result


def test_the_usual_objective_never_replaces_the_one_that_was_chosen(station):
    sample = started(station, objective="20x")
    station.amend(sample, Details(animal="B2", protocol="quick"))
    assert station.draft().details.objective == "20x"


def test_a_clip_from_elsewhere_is_not_given_this_bench_s_objective(station):
    details = Details(animal="A", species="bull")
    how = {"um_per_px": 1, "fps": None, "key": "a", "progress": lambda *_: None}
    record = station.file_analysis.from_files(clips()[:1], details, Entries(), check=list, **how)
    assert record.details.objective is None
    station.reopen(record.sample, "a note")
    assert amend(station, note="thin").details.objective is None


def test_stills_tie_a_sample_to_their_species(station):
    sample = station.start(Details(animal="A", species="boar"))
    station._bench.edit(sample, lambda each: each.changed(assays=(Assay(name="heads", stills=1),)))
    with pytest.raises(StateError, match="species boar"):
        station.amend(sample, Details(animal="A", species="bull"))


def test_the_configuration_s_chamber_cannot_be_removed(tmp_path):
    with analyzer(tmp_path) as running:
        running.station.setup.save(Chamber(name="Own", depth_um=12, correction_factor=1))
    with (
        analyzer(tmp_path, chamber="own") as running,
        pytest.raises(InputError, match="configuration"),
    ):
        running.station.setup.remove("chamber", "Own")
