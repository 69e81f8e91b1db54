import numpy as np

from tests.motility.scenes import dead, field_of, result_of, sine, times
from vetcasa.core.notices import Code, Notice
from vetcasa.profiles import load_chamber, load_species, parse_dilution
from vetcasa.reporting import summarise
from vetcasa.reporting.summary import warning_texts
from vetcasa.results import combine_fields


def test_a_good_sample():
    t = times(1, 60)
    paths = np.r_[sine(t, 100) + 9j * np.c_[:150], dead(np.random.default_rng(0), t, 66)]
    settings = {"chamber": load_chamber("plain-20"), "dilution": parse_dilution("1+9")}
    result = combine_fields(
        [field_of(paths, 60, size_px=(1200, 900))], load_species("bull"), **settings
    )
    assert summarise(result).splitlines() == [
        "bull: 1 field, 61 frames",
        "  Cells per frame       216.0",
        "  Concentration         400.0 million/mL  (95% interval 350.1 to 457.0)",
        "  Total motility        69.4%  (95% interval 63.0 to 75.2)",
        "  Progressive motility  69.4%  (95% interval 63.0 to 75.2)",
        "  Classes               Rapid 69.4%   Medium 0.0%   Slow 0.0%   Static 30.6%",
        "  Speeds                VCL 157.8 µm/s   VAP 100.0 µm/s   VSL 100.0 µm/s",
        "  Ratios                LIN 63%   STR 100%   WOB 63%",
        "  Beat                  ALH 6.0 µm   BCF 20.0 Hz   MAD 41°",
    ]


def test_an_empty_field_shows_no_number_that_it_lacks():
    text = summarise(result_of(np.zeros((0, 60)), 60, "human"))
    assert "Total motility        not given" in text
    assert "No sperm were found" in text
    assert not any(word in text for word in ("None", "nan", "VCL", "WHO"))


def test_a_fault_that_fields_share_is_told_once():
    fields = [field_of(sine(times(1, 30), beat_hz=5), 30) for _ in range(3)]
    text = summarise(combine_fields(fields, load_species("bull")))
    assert text.count("distinct frames a second") == 1
    assert "Fields 1, 2, 3: At 30" in text


def test_a_shared_warning_keeps_each_fields_figure():
    said = {Code.CORRECTED: "Cells corrected by the operator: {}.", Code.DRIFTING: "{}.5% of 60."}
    notices = [
        Notice(code, message.format(count), field=field)
        for code, message in said.items()
        for field, count in enumerate((1, 4, 5), 1)
    ]
    assert list(warning_texts(notices, 3)) == [
        "Fields 1, 2, 3: Cells corrected by the operator: 1 / 4 / 5. In all: 10.",
        "Fields 1, 2, 3: 1.5% / 4.5% / 5.5% of 60.",
    ]


def test_a_missing_value_is_named_by_its_label():
    field = field_of(sine(times(1, 60), 100) + 9j * np.c_[:20], 60)
    field.motility.windows["bcf_hz"] = np.nan
    text = summarise(combine_fields([field], load_species("bull")))
    assert "clearly enough, for BCF." in " ".join(text.split())


def test_a_warning_says_what_it_withheld():
    text = " ".join(summarise(result_of(sine(times(1, 15), beat_hz=3), 15)).split())
    assert "Withheld: VCL, LIN, WOB, ALH, BCF, MAD." in text
