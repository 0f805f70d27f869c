"""lenscap's ONNX files: a graph, and a card in its metadata that says how to feed it."""

from pathlib import Path
from typing import Any, Literal

import onnxruntime
from pydantic import BaseModel, Field, PositiveFloat, ValidationError

from lenscap.errors import LenscapError

CARD_KEY = "lenscap"
SHIPPED = Path(__file__).parent / "weights"


class ModelCard(BaseModel):
    format_version: Literal[1] = 1
    task: Literal["reconstruct"] = "reconstruct"
    architecture: Literal["unet"] = "unet"
    wiener_strengths: tuple[PositiveFloat, ...] = Field(min_length=1)  # one RGB input for each
    size_multiple: int = Field(ge=1, le=256)
    training: dict[str, Any] = {}


def open_model(path: Path) -> tuple[onnxruntime.InferenceSession, ModelCard]:
    if not path.is_file():
        raise LenscapError(f"There is no model file {path}. Check the path.")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Leave the cores to capture between frames.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        # From bytes, so that a model cannot name other files as its weights.
        session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise LenscapError(f"{path} is not an ONNX model, or is cut short. Copy or export it again.") from error
    card = session.get_modelmeta().custom_metadata_map.get(CARD_KEY)
    if card is None:
        raise LenscapError(f"{path} is an ONNX model that lenscap did not make. Give one from `lenscap train`.")
    try:
        return session, ModelCard.model_validate_json(card)
    except ValidationError as error:
        raise LenscapError(f"{path} is a kind of model that this version cannot run. Upgrade lenscap.") from error
