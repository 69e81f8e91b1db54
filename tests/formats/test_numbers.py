import math

import pytest

from vetcasa.core.errors import InputError
from vetcasa.formats.numbers import Numbers
from vetcasa.formats.tables import read_table


def read(*texts):
    content = "\n".join(["name;count", *(f"a;{text}" for text in texts)]).encode()
    keys = {"name": "name", "count": "count"}
    rows = read_table("t.csv", content, keys, "count", max_bytes=999, max_rows=9).rows
    numbers = Numbers(rows, {"count": 20_000})
    return [numbers.read(row, "count", "%") for row in rows]


@pytest.mark.parametrize("text", ["1250.5", "1250,5", "1,250.5", "1.250,5", "1 250,5", "1'250.5 %"])
def test_a_number_that_can_mean_one_thing_is_read(text):
    assert read(text) == [1250.5]


@pytest.mark.parametrize(
    ("texts", "first"), [(["1.250", "0.5"], 1.25), (["1,250", "80,125"], 1.25), (["1 250"], 1250)]
)
def test_other_cells_show_the_decimal_mark(texts, first):
    assert read(*texts)[0] == first


@pytest.mark.parametrize("texts", [["1.250"], ["1.250", "0,5"], ["1,250", "1,300.5"], ["1.2.3"]])
def test_a_number_that_can_mean_two_is_refused(texts):
    with pytest.raises(InputError, match="line 2"):
        read(*texts)


def test_words_for_nothing_are_no_number():
    assert all(map(math.isnan, read("", "-", "n/a", "NA", "#N/A", "n.d.")))


@pytest.mark.parametrize("others", [("71,5", "70.5"), ("70.5", "71,5")])
@pytest.mark.parametrize("count", ["1,250", "1.250"])
def test_a_table_with_both_marks_settles_no_thousands(others, count):
    assert sorted(read(*others)) == [70.5, 71.5]
    with pytest.raises(InputError, match="thousands or decimals"):
        read(*others, count)
