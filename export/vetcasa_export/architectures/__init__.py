"""The networks. Each maps images, valued 0 to 255, to one tensor."""

from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError
from torch import nn

from vetcasa.core.errors import InputError

NETWORKS = {
    "points": "points:PointNet",
    "points-teacher": "points:PointTeacher",
    "census": "points:CensusNet",
    "verifier": "verifier:VerifierNet",
    "yolov3": "yolo.networks:yolov3",
    "yolov5": "yolo.networks:yolov5",
    "yolov8": "yolo.networks:yolov8",
    "yolo11": "yolo.networks:yolo11",
    "osnet": "osnet:OSNet",
    "finder": "finder:FinderNet",
    "crops": "crops:CropNet",
    "tails": "crops:TailNet",
    "resnet": "resnet:ResNet",
    "inception-resnet-v2": "inception:InceptionResNetV2",
}


def build_network(name: str, **options: Any) -> nn.Module:
    if name not in NETWORKS:
        raise InputError(name, "no such architecture", f"use one of {', '.join(NETWORKS)}")
    try:
        network: nn.Module = resolve_name(f"{__name__}.{NETWORKS[name]}")(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"option {fault['loc'][0]}: {fault['msg']}"
        raise InputError(name, cause, "compare it with the built-in recipe") from error
    return network
