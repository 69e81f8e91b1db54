"""An ONNX file from Ultralytics, given the input that the analyzer's back ends feed."""

import ast
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import uses_external_data
from pydantic import TypeAdapter

from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_frame_size
from vetcasa.inference import Architecture, Bundle, Images, InputSpec, Manifest
from vetcasa.inference.bundle import REFERENCE_FILE, onnx_file
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa.simulation import simulate_still
from vetcasa_export.bundling import check_destination, pack_frames, publish

EXPORT = "export a detector with: yolo export model=best.pt format=onnx"
REFERENCE_HEAD_PX = 10


def wrap_model(
    path: Path,
    out: Path,
    *,
    counted: Sequence[str] = (),
    threshold: float = 0.25,
    overlap: float = 0.7,
) -> Bundle:
    for option, value in (("--threshold", threshold), ("--overlap", overlap)):
        if not 0 < value < 1:
            raise InputError(option, f"is {value}", "give a number between 0 and 1")
    check_destination(out)
    model = _load(path)
    notes = {note.key: note.value for note in model.metadata_props}
    classes, spec = _describe(path, model, notes)
    manifest = Manifest(
        name=path.stem,
        task="detect",
        decoder="boxes",
        input=spec,
        classes=classes,
        counted=_counted(path, classes, counted),
        thresholds={"candidate": threshold, "sperm": threshold, "overlap": overlap},
        architecture=Architecture(name="ultralytics"),
        training={key: notes[key] for key in ("version", "date", "license") if key in notes},
    )
    assert spec.letterbox_px
    stills = (
        simulate_still(np.random.default_rng(seed), spec.letterbox_px[::-1], REFERENCE_HEAD_PX)
        for seed in range(2)
    )
    frames = np.stack([still.pixels for still in stills])[:, None]
    _free_the_batch(model.graph)
    _take_grey_bytes(model.graph)
    content = model.SerializeToString()
    _try_out(path, content, frames, len(classes))
    return publish(manifest, {onnx_file("fp32"): content, REFERENCE_FILE: pack_frames(frames)}, out)


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_from_string(path.read_bytes())
    except DecodeError as error:
        raise InputError(path, "is not an ONNX file", EXPORT) from error
    if any(map(uses_external_data, model.graph.initializer)):
        raise InputError(path, "keeps its weights in another file", EXPORT)
    return model


def _describe(
    path: Path, model: onnx.ModelProto, notes: dict[str, str]
) -> tuple[tuple[str, ...], InputSpec]:
    try:
        names = TypeAdapter(dict[int, str]).validate_python(ast.literal_eval(notes["names"]))
        classes = tuple(names[index].strip().lower() for index in range(len(names)))
        rows, columns = map(int, ast.literal_eval(notes["imgsz"]))
        (source,) = model.graph.input
        _, _, height, _ = source.type.tensor_type.shape.dim
        # A file of fixed size takes its full bars; any other takes the thinnest that fit.
        multiple = max(rows, columns) if height.dim_value else int(notes["stride"])
        spec = InputSpec(multiple_px=multiple, letterbox_px=(rows, columns))
        task, settings = notes["task"], dict(ast.literal_eval(notes.get("args", "{}")))
    except (KeyError, ValueError, SyntaxError, TypeError) as error:
        raise InputError(path, "lacks the notes that Ultralytics writes", EXPORT) from error
    check_frame_size(path, columns, rows)
    if task != "detect":
        raise InputError(path, f"is a {task} model", EXPORT)
    if settings.get("nms") or notes.get("end2end") == "True":
        cause = "picks its own boxes, and drops all past a fixed number"
        raise InputError(path, cause, "export it with neither nms nor end2end")
    if source.type.tensor_type.elem_type != TensorProto.FLOAT:
        raise InputError(path, "does not take FP32 images", EXPORT)
    return classes, spec


def _counted(path: Path, classes: Sequence[str], asked: Sequence[str]) -> tuple[str, ...]:
    names = tuple(name.strip().lower() for name in asked or classes)
    if (len(classes) > 1 and not asked) or not set(names) <= set(classes):
        cause = f"has the classes {', '.join(classes)}"
        raise InputError(path, cause, "give --count for each of these that is a cell to count")
    return names


def _free_the_batch(graph: onnx.GraphProto) -> None:
    """A file of fixed size names its batch in each Reshape. There, 0 means the input's own."""
    batch = graph.input[0].type.tensor_type.shape.dim[0].dim_value
    shapes = {node.input[1] for node in graph.node if node.op_type == "Reshape"}
    held = [(tensor.name, tensor) for tensor in graph.initializer]
    held += [(n.output[0], n.attribute[0].t) for n in graph.node if n.op_type == "Constant"]
    for name, tensor in held:
        if batch and name in shapes and (shape := numpy_helper.to_array(tensor))[0] == batch:
            tensor.CopyFrom(numpy_helper.from_array(np.r_[0, shape[1:]], tensor.name))
    del graph.value_info[:]
    for end in (*graph.input, *graph.output):
        end.type.tensor_type.shape.dim[0].dim_param = "batch"


def _take_grey_bytes(graph: onnx.GraphProto) -> None:
    source = graph.input[0]
    channels = source.type.tensor_type.shape.dim[1]
    graph.initializer.append(numpy_helper.from_array(np.array(255, np.float32), "grey/white"))
    nodes = [
        helper.make_node("Cast", ["grey"], ["grey/float"], to=TensorProto.FLOAT),
        helper.make_node("Div", ["grey/float", "grey/white"], ["grey/unit"]),
        helper.make_node("Concat", ["grey/unit"] * channels.dim_value, [source.name], axis=1),
    ]
    for node in reversed(nodes):
        graph.node.insert(0, node)
    source.name, source.type.tensor_type.elem_type = "grey", TensorProto.UINT8
    channels.dim_value = 1


def _try_out(path: Path, model: bytes, frames: Images, classes: int) -> None:
    try:
        with OnnxRuntimeBackend(model, "fp32") as backend:
            together, alone = backend.run(frames), backend.run(frames[1:])
    except Exception as error:  # ONNX Runtime's errors have no common base.
        raise InputError(path, f"does not run ({error})", EXPORT) from error
    if together.shape[:-1] != (len(frames), 4 + classes) or together.dtype != np.float32:
        raise InputError(path, "does not give a box and class scores for each cell", EXPORT)
    if not np.allclose(together[1:], alone, atol=0.05):
        raise InputError(path, "mixes up the frames of a batch", f"{EXPORT} dynamic=True")
