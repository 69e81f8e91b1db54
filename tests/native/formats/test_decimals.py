import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa_native.formats.decimals import format_rows


def test_signs_zeros_and_carries():
    rows = np.array([[0, -0.004, 9.9996], [-12, -0.25, 0.05]])
    assert format_rows(rows, bytes([0, 2, 3]), b";\n") == b"0,0.00,10.000;\n-12,-0.25,0.050;\n"


@given(st.floats(-9e11, 9e11), st.integers(0, 6))
def test_the_text_reads_back_to_half_a_place(value, places):
    text = format_rows(np.array([[value]]), bytes([places]), b"")
    assert abs(float(text) - value) <= 0.5 * 10**-places + abs(value) * 1e-15 + 1e-15
    assert len(text.partition(b".")[2]) == places


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300])
def test_what_is_no_ordinary_number_is_refused(value):
    with pytest.raises(ValueError, match="out of range"):
        format_rows(np.array([[value]]), bytes([2]), b"\n")
