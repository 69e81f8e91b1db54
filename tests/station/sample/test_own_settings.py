"""A sample keeps the laboratory's settings as they were when it was started."""

import pytest

from tests.station.assays.test_assays import BOAR, bench
from vetcasa.core.notices import CONCENTRATION
from vetcasa.profiles import load_species
from vetcasa.profiles.models import Range
from vetcasa.results.entered import Details, Entries


def own(name, low_high, **changes):
    usual = low_high and Range(minimum=low_high[0], maximum=low_high[1])
    changes |= {"name": name, "ejaculate_m_per_ml": usual}
    return load_species("boar").model_copy(update=changes)


@pytest.mark.parametrize(
    ("species", "typed", "is_believed"),
    [
        (own("bison", (200, 3000)), 15_000, False),
        (own("bison", (200, 3000)), 2500, True),
        (own("bison", None), 15_000, False),
        (own("boar", (10, 50)), 300, False),
        (own("boar", (10, 50)), 30, True),
    ],
)
def test_a_typed_count_is_checked_against_the_sample_s_species(
    tmp_path, species, typed, is_believed
):
    with bench(tmp_path) as (station, _):
        station.setup.save(species)
        sample = station.start(Details(animal="A", species=species.name))
        station.setup.save(own(species.name, (1, 2) if is_believed else (1, 20_000)))
        station.enter(sample, Entries(concentration_m_per_ml=typed))
        first = station.finish(sample)
        station.reopen(sample, "again")
        for record in (first, station.finish(sample)):
            assert record.values[CONCENTRATION].value == (typed if is_believed else None)


def test_stills_take_the_sample_s_species(tmp_path):
    with bench(tmp_path) as (station, assays):
        sample = station.start(BOAR)
        station.setup.save(own("boar", None, head_length_um=30.0))
        assert assays.capture(sample, "heads").values["head_length_um"].value == pytest.approx(
            load_species("boar").head_length_um, rel=0.2
        )
