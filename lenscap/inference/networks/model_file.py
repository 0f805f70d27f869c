"""lenscap's ONNX files: a graph, and a card in its metadata that says how to feed it."""

import base64
import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveFloat, ValidationError, field_serializer, model_validator

from lenscap.cores import usable_cores
from lenscap.errors import LenscapError
from lenscap.inference.networks.model_checksum import fails_checksum

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CARD_KEY = "lenscap"
PSF_KEY = "lenscap.psf"
SHIPPED = Path(__file__).parent.parent / "weights"

Task = Literal["reconstruct", "segment"]
Target = Literal["shown", "normal-light"]
_DOES = {"reconstruct": "reconstructs pictures", "segment": "finds objects"}
_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "coreml": "CoreMLExecutionProvider"}
_GET_PROVIDER = {
    "cuda": "It needs an NVIDIA GPU with CUDA, and onnxruntime-gpu in place of onnxruntime.",
    "coreml": "It needs macOS.",
}


class Schedule(BaseModel):
    """A diffusion's noise: β rises in a straight line over `length` steps."""

    length: int = Field(ge=2, le=10_000)
    first_beta: float = Field(gt=0, lt=1)
    last_beta: float = Field(gt=0, lt=1)
    steps: int = Field(ge=1)  # of sampling, by default
    temperature: float = Field(ge=0, le=1)  # the spread of the noise that sampling starts from


class Unrolling(BaseModel):
    steps: int = Field(ge=1, le=100)
    camera: str = ""  # the `camera_hash` of the calibration that it was trained through


class OwnCamera(BaseModel):
    """The one camera that a model serves, if it takes the frame itself."""

    sensor_size: tuple[int, int]
    scene_size: tuple[int, int]
    binning: int = Field(ge=1, le=256)
    sketch: Annotated[tuple[float, ...], Field(min_length=128, max_length=128)]  # as `describe_camera` makes it


class ModelCard(BaseModel):
    format_version: Literal[1, 2, 3] = 3
    task: Task = "reconstruct"
    architecture: Literal["unet", "diffusion", "rganet", "unrolled", "baseline", "denoiser"] = "unet"
    wiener_strengths: tuple[PositiveFloat, ...]  # one RGB input for each; with none, the measurement itself
    starts_from_admm: bool = False  # whether, with no calibration, `admm`'s result is the first input
    corrects_admm: bool = False  # the same through any one PSF, and the other inputs are the filter's corrections of it
    takes_field: bool = False  # whether the last input is the `field_plane`
    admm_share: float = Field(0, ge=0, le=1)  # of `admm`'s result, where it starts from that, in its picture
    size_multiple: int = Field(ge=1, le=256)
    input_px: Annotated[int, Field(ge=1, le=4096)] | None = None  # the side of the square that it takes, if only one
    mirrored: bool = True  # whether a detector also runs on the mirror image, and the two masks are averaged
    confidence: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None = None  # a detector's weights for `Patches.clues`
    target: Target = "shown"
    schedule: Schedule | None = None
    unrolling: Unrolling | None = None
    camera: OwnCamera | None = None
    design: dict[str, Any] = {}  # what training needs to build the same network again
    training: dict[str, Any] = {}
    scenes: frozenset[str] = frozenset()  # the `scene_hash` of each picture that training saw

    @field_serializer("scenes")
    def _in_order(self, scenes: frozenset[str]) -> list[str]:
        return sorted(scenes)

    @model_validator(mode="after")
    def _consistent(self) -> "ModelCard":
        if (self.architecture == "diffusion") != bool(self.schedule):
            raise ValueError("only a diffusion has a schedule")
        if (self.architecture == "unrolled") != bool(self.unrolling):
            raise ValueError("only an unrolled model has an unrolling")
        if self.architecture != "baseline" and (self.architecture == "rganet") != (self.task == "segment"):
            raise ValueError("only rganet and its baselines segment")
        if (self.architecture == "baseline" and self.task == "reconstruct") != bool(self.camera):
            raise ValueError("only a baseline that reconstructs has a camera")
        if self.task == "segment" and not self.input_px:
            raise ValueError("a detector needs input_px")
        return self


@dataclass(frozen=True)
class ModelOptions:
    steps: int | None = None  # of a diffusion's sampling, in place of its own; 0 gives the picture that it starts from
    provider: str = "cpu"
    any_rig: bool = False  # run a model that learnt one rig's PSF on another rig, with that one's PSF
    strength: float | None = None  # a solver's prior, as a multiple of the one that it chooses
    iterations: int | None = None  # of an iterative solver, in place of its own rule for stopping
    seed: int | None = None  # of a diffusion's noise, in place of 0
    samples: int | None = None  # that a diffusion draws and averages, in place of one


class LearntPsf(NamedTuple):
    """Both are H × W × C."""

    learnt: np.ndarray
    calibrated: np.ndarray  # what it started from, by which its rig is known

    def encode(self) -> str:
        file = io.BytesIO()
        np.savez_compressed(file, learnt=self.learnt, calibrated=self.calibrated)
        return base64.b64encode(file.getvalue()).decode()

    @classmethod
    def decode(cls, text: str) -> "LearntPsf":
        with np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False) as arrays:
            return cls(arrays["learnt"], arrays["calibrated"])


@dataclass(frozen=True, eq=False)
class Model:
    path: Path
    session: "InferenceSession"
    card: ModelCard
    psf: LearntPsf | None

    def require(self, task: Task) -> None:
        if self.card.task != task:
            raise LenscapError(f"{self.path} {_DOES[self.card.task]}. This needs a model that {_DOES[task]}.")


def scene_hash(picture: np.ndarray) -> str:
    """Names a scene by its 384 × 384 pixels, so that a dataset and every capture of it agree."""
    return hashlib.sha256(picture.tobytes()).hexdigest()[:12]


def open_model(path: Path, provider: str = "cpu") -> Model:
    if path.is_dir():
        raise LenscapError(f"{path} is a folder. Give a model file.")
    if not path.is_file():
        raise LenscapError(f"There is no model file {path}. Check the path.")
    session = _open_session(path, provider.lower())
    metadata = session.get_modelmeta().custom_metadata_map
    if CARD_KEY not in metadata:
        raise LenscapError(f"{path} is an ONNX model that lenscap did not make. Give one from `lenscap train`.")
    try:
        card = ModelCard.model_validate_json(metadata[CARD_KEY])
    except ValidationError as error:
        raise LenscapError(_card_fault(path, error)) from error
    try:
        return Model(path, session, card, LearntPsf.decode(metadata[PSF_KEY]) if PSF_KEY in metadata else None)
    except (ValueError, KeyError, BadZipFile) as error:
        raise LenscapError(f"The PSF in {path} is damaged. Copy or export the file again.") from error


def _card_fault(path: Path, error: ValidationError) -> str:
    faults = error.errors()
    if any(fault["type"] == "literal_error" for fault in faults):
        return f"{path} is a kind of model that this version cannot run. Upgrade lenscap."
    if lacking := [".".join(map(str, fault["loc"])) for fault in faults if fault["type"] == "missing"]:
        return f"The card in {path} is incomplete: it lacks {', '.join(lacking)}. Export the model again."
    where = ".".join(map(str, faults[0]["loc"]))
    return f"The card in {path} is not valid ({where and f'{where}: '}{faults[0]['msg']}). Export the model again."


def _open_session(path: Path, provider: str) -> "InferenceSession":
    import onnxruntime  # the solvers do not wait for it

    if provider not in _PROVIDERS:
        raise LenscapError(f"There is no provider `{provider}`. Choose {', '.join(_PROVIDERS)}.")
    missing = f"--provider {provider} is not available here. {_GET_PROVIDER.get(provider)} Or leave the option out."
    if _PROVIDERS[provider] not in onnxruntime.get_available_providers():
        raise LenscapError(missing)
    if fails_checksum(content := path.read_bytes()):
        raise LenscapError(f"{path} is damaged: it does not match its checksum. Copy or export it again.")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False  # it would hold the most that any layer needed, apart from all other memory
    options.intra_op_num_threads = usable_cores()  # by itself it counts the machine's, whatever the process may use
    # Leave the cores to capture between frames.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        # From bytes, so that a model cannot name other files as its weights.
        session = onnxruntime.InferenceSession(content, options, providers=[_PROVIDERS[provider]])
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise LenscapError(f"{path} is not an ONNX model, or is cut short. Copy or export it again.") from error
    if _PROVIDERS[provider] not in session.get_providers():  # one whose driver is missing gives way to the CPU
        raise LenscapError(missing)
    session.disable_fallback()
    session._model_bytes = None  # a second copy of the weights, which only that fallback would read
    return session
