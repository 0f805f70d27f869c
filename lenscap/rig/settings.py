"""`rig.toml`."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from lenscap.errors import LenscapError
from lenscap.rig.section import Section
from lenscap.rig.sim.settings import SimSettings


class DisplaySettings(Section):
    settle_s: float = Field(0.3, ge=0, le=5)  # generous, for a screen whose latency has not been measured


class RigSettings(Section):
    kind: Literal["sim", "pi", "ssh"]
    host: str | None = None  # for kind "ssh": [user@]host[:port]
    display: DisplaySettings = DisplaySettings()
    sim: SimSettings = SimSettings()


def read_settings(path: Path) -> RigSettings:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return RigSettings.model_validate(table, context={"folder": path.parent})
    except OSError as error:
        raise LenscapError(f"The rig file {path} cannot be read ({error.strerror}). Check the path.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise LenscapError(f"{path} is not valid UTF-8 TOML: {error}. Correct it, or save it as UTF-8.") from error
    except ValidationError as error:
        raise LenscapError(f"{path}: " + " ".join(_explain(problem) for problem in error.errors())) from error


def _explain(problem: Any) -> str:
    *tables, key = problem["loc"] or ("the file",)
    name = ".".join(map(str, (*tables, key)))
    if problem["type"] != "extra_forbidden":
        return f"`{name}`: {problem['msg']}."
    section: Any = RigSettings
    for table in tables:
        section = section.model_fields[table].annotation
    close = difflib.get_close_matches(key.lower(), section.model_fields, n=1)
    advice = f"Did you mean `{close[0]}`?" if close else f"The keys here are {', '.join(section.model_fields)}."
    return f"`{name}` is not a setting. {advice}"
