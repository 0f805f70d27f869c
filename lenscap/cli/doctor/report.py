"""What doctor finds."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import BaseModel

from lenscap.errors import LenscapError

Status = Literal["ok", "warn", "fail", "skip"]
REPORT_BUG = "Report this as a bug, with the output of `lenscap doctor --json`."


class Check(BaseModel):
    name: str
    status: Status
    found: str
    fix: str = ""
    figures: dict[str, Any] = {}


class Report(BaseModel):
    simulated: bool | None = None  # None until a rig has been chosen
    rig: dict[str, Any] | None = None  # the settings of the machine that has the devices
    checks: list[Check] = []

    def count(self, status: Status) -> int:
        return sum(check.status == status for check in self.checks)


def judged(name: str, holds: bool, found: str, fix: str, otherwise: Status = "fail", **figures: Any) -> Check:
    return Check(name=name, status="ok" if holds else otherwise, found=found, fix="" if holds else fix, figures=figures)


def skipped(name: str, why: str) -> Check:
    return Check(name=name, status="skip", found=why)


def guarded(name: str, checks: Iterable[Check]) -> Iterator[Check]:
    """A generator's checks, and then whatever it raised as a failed one, so that one fault hides no other."""
    try:
        yield from checks
    except LenscapError as error:
        cause, stop, fix = str(error).partition(". ")  # such a message gives its cause, and then its fix
        yield Check(name=name, status="fail", found=cause + stop.strip(), fix=fix)
    except Exception as error:
        fix = f"Mend what failed above. If nothing did: {REPORT_BUG}"
        yield Check(name=name, status="fail", found=f"The check itself broke with {error!r}.", fix=fix)
