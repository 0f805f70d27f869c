"""`--exposure`: one value, a list, or a range with both ends."""

import re
from decimal import Decimal

from lenscap.errors import LenscapError

MAX_EXPOSURES = 100
_MAX_BARE_S = 30  # a larger number with no unit was probably meant as milliseconds
_VALUE = re.compile(r"((?:[0-9]{1,9}\.?[0-9]{0,12}|\.[0-9]{1,12})(?:e[-+]?[0-9]{1,2})?)\s*(|s|ms|us|µs|μs)")
_POWER_OF_TEN = {"": 0, "s": 0, "ms": -3, "us": -6, "µs": -6, "μs": -6}
_FORMS = "Give seconds, such as 0.5, 500ms, 0.3,0.5,0.7 or 0.3:0.7:0.1."


def parse_exposures(text: str) -> tuple[float, ...]:
    """In seconds, in the order given."""
    spelt = text.strip().lower()
    if re.fullmatch(r"[0-9]+,[0-9]+\s*[a-zµμ]*", spelt) or re.search(r"(^|[,:\s])0,[0-9]", spelt):
        raise LenscapError(
            f"The exposure `{text}` is ambiguous: a comma may be a decimal mark, or may separate exposures. "
            "Write decimals with a point, as in 0.5, and give each whole number its unit, as in 1s,5s."
        )
    is_range = ":" in spelt
    matches = [_VALUE.fullmatch(part.strip()) for part in spelt.split(":" if is_range else ",")]
    written = [match.groups() for match in matches if match]
    if len(written) != len(matches) or (is_range and len(written) != 3):
        raise LenscapError(f"The exposure `{text}` is not understood. {_FORMS}")
    units = {unit for _, unit in written}
    if "" in units and units - {"", "s"}:
        raise LenscapError(f"The exposure `{text}` is ambiguous: only some values have a unit. Give one on each.")
    for number, unit in written:
        if not unit and Decimal(number) > _MAX_BARE_S:
            raise LenscapError(
                f"An exposure is in seconds, and {number} s is very long. "
                f"For milliseconds write {number}ms. If seconds are meant, write {number}s."
            )
    values = [Decimal(number).scaleb(_POWER_OF_TEN[unit]) for number, unit in written]
    if 0 in values:
        raise LenscapError(f"The exposure `{text}` holds a zero. {_FORMS}")
    exposures_s = tuple(map(float, _expand(text, *values) if is_range else values))
    _check_count(text, len(exposures_s))
    if len(set(exposures_s)) < len(exposures_s):
        raise LenscapError(f"The exposure `{text}` holds a value twice. Give each once.")
    return exposures_s


def parse_exposure(text: str) -> float:
    first, *others = parse_exposures(text)
    if others:
        raise LenscapError(f"`{text}` is more than one exposure. Give one, such as 0.5 or 500ms.")
    return first


def _expand(text: str, first: Decimal, last: Decimal, step: Decimal) -> list[Decimal]:
    if last < first:
        raise LenscapError(f"The exposure `{text}` runs backwards. A range is FIRST:LAST:STEP, such as 0.3:0.7:0.1.")
    steps = (last - first) / step
    _check_count(text, int(steps) + 1)
    if steps != int(steps):
        raise LenscapError(
            f"The exposure `{text}` never lands on {last:f} s, and a range includes both ends. "
            "Give FIRST:LAST:STEP with a step that fits, or list the exposures."
        )
    return [first + index * step for index in range(int(steps) + 1)]


def _check_count(text: str, count: int) -> None:
    if count > MAX_EXPOSURES:
        raise LenscapError(f"The exposure `{text[:40]}` makes {count} values. Give at most {MAX_EXPOSURES}.")
