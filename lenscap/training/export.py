"""A trained network into one ONNX file."""

import logging
import warnings
from pathlib import Path

import onnx
import torch

from lenscap.inference.model_file import CARD_KEY, ModelCard
from lenscap.storage.atomic import write_bytes


def export_model(model: torch.nn.Module, card: ModelCard, path: Path) -> None:
    """The graph takes any height and width that are multiples of the card's."""
    example = torch.zeros(1, 3 * len(card.wiener_strengths), 3 * card.size_multiple, 4 * card.size_multiple)
    sides = {
        axis: card.size_multiple * torch.export.Dim(name, min=1, max=4096)
        for axis, name in ((2, "rows"), (3, "columns"))
    }
    model.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model.eval(),
            (example,),
            input_names=["wiener"],
            output_names=["image"],
            dynamic_shapes=(sides,),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    for part in (proto.graph, *proto.graph.node):  # the exporter's notes hold paths on the machine that trained it
        del part.metadata_props[:]
    onnx.helper.set_model_props(proto, {CARD_KEY: card.model_dump_json()})
    write_bytes(path, proto.SerializeToString())
