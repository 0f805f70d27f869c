"""`rig.toml`."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator
from pydantic_core import PydanticCustomError

from lenscap.errors import LenscapError
from lenscap.rig.section import Section
from lenscap.rig.sim.settings import SimSettings


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


_ANY_CASE = BeforeValidator(_lower)


class CameraSettings(Section):
    number: int = Field(0, ge=0)  # as `rpicam-hello --list-cameras` counts them
    mode: str | None = None  # "WIDTHxHEIGHT"; unset, the whole sensor at full resolution
    buffers: int = Field(3, ge=2, le=6)  # each one more delays a change of exposure by a frame

    @field_validator("mode")
    @classmethod
    def _width_by_height(cls, mode: str | None) -> str | None:
        if mode is None:
            return None
        match = re.fullmatch(r"\s*([1-9][0-9]{0,3}[02468])\s*[xX×]\s*([1-9][0-9]{0,3}[02468])\s*", mode)
        if not match:
            raise PydanticCustomError("mode", 'Give an even width and height, such as "1640x1232"')
        return "x".join(match.groups())

    @property
    def size(self) -> tuple[int, ...] | None:
        """Width and height."""
        return tuple(map(int, self.mode.split("x"))) if self.mode else None


class DisplaySettings(Section):
    driver: Annotated[Literal["auto", "wayland", "x11", "kmsdrm", "none"], _ANY_CASE] = "auto"
    output: int = Field(0, ge=0)  # which monitor
    scene_px: int = Field(384, ge=32)  # the scene's side, in the monitor's pixels
    offset_px: tuple[int, int] = (0, 0)  # of the scene from the monitor's middle, right and down
    settle_s: float = Field(0.3, ge=0, le=5)  # generous, for a screen whose latency has not been measured


class LightSettings(Section):
    kind: Annotated[Literal["manual", "serial", "screen"], _ANY_CASE] = "manual"
    port: str | None = Field(None, min_length=1)  # for kind "serial"
    dot_px: int = Field(5, ge=1, le=31)  # for kind "screen": the dot's side, in the monitor's pixels

    @model_validator(mode="after")
    def _port_goes_with_serial(self) -> "LightSettings":
        if (self.kind == "serial") != (self.port is not None):
            raise PydanticCustomError("port", 'Give `kind = "serial"` and a `port`, such as "/dev/ttyACM0", together')
        return self


class RigSettings(Section):
    kind: Annotated[Literal["sim", "pi", "ssh"], _ANY_CASE]
    host: str | None = None  # for kind "ssh": [user@]host[:port]
    camera: CameraSettings = CameraSettings()
    display: DisplaySettings = DisplaySettings()
    light: LightSettings = LightSettings()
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
