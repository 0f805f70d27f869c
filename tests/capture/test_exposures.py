import pytest
from hypothesis import given
from hypothesis import strategies as st

from lenscap.capture.exposures import parse_exposure, parse_exposures
from lenscap.errors import LenscapError


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *((text, (0.5,)) for text in ("0.5", ".5", "0.5s", " 0.5 S ", "500ms", "500 MS", "5e-1", "500000µs")),
        *((text, (0.3, 0.5, 0.7)) for text in ("0.3,0.5,0.7", "0.3s, 500ms, 0.7s", ".3:.7:.2")),
        *((text, (0.3, 0.4, 0.5, 0.6, 0.7)) for text in ("0.3:0.7:0.1", "300ms:700ms:100ms", "0.3:0.7:0.1s")),
        ("0.7,0.3", (0.7, 0.3)),
        ("1s,5s", (1, 5)),
        ("1,2,4", (1, 2, 4)),
        ("0.5,1,2", (0.5, 1, 2)),
        ("0.5:0.5:0.1", (0.5,)),
        ("60s", (60,)),
    ],
)
def test_forms(text, seconds):
    assert parse_exposures(text) == seconds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("500", "write 500ms"),
        ("300:700:100", "write 300ms"),
        *((text, "ambiguous") for text in ("0,5", "1,5", "0,5s", "2,5ms", "0,3:0,7:0,1", "0,3,0,5", "0,3;0,5")),
        ("1,2,5ms", "only some values have a unit"),
        ("0.7:0.3:0.1", "backwards"),
        ("0.3:0.7:0.15", "never lands on 0.7"),
        ("0.3:0.7:1e-12", "at most 100"),
        ("0.5s,500ms", "twice"),
        *((text, "zero") for text in ("0", "0.3:0.7:0")),
        *((text, "not understood") for text in ("", "-1", "nan", "inf", "0.3:0.7", "0.3-0.7", "1/2", "0.5,", "5m")),
    ],
)
def test_refusals(text, message):
    with pytest.raises(LenscapError, match=message):
        parse_exposures(text)


def test_one_exposure_is_not_a_list():
    assert parse_exposure("20ms") == 0.02
    with pytest.raises(LenscapError, match="more than one"):
        parse_exposure("0.3,0.5")


@given(st.integers(1, 2000), st.integers(1, 200), st.integers(0, 99))
def test_a_range_has_both_ends_and_round_figures(first_ms, step_ms, steps):
    values_ms = [first_ms + index * step_ms for index in range(steps + 1)]
    text = f"{first_ms / 1000}:{values_ms[-1] / 1000}:{step_ms / 1000}"
    assert parse_exposures(text) == tuple(value / 1000 for value in values_ms)
