"""What napari calls for File > Open, Save and Open Sample."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari import current_viewer
from napari.layers import Layer

from ...data.errors import InputError, OutputExists
from ...data.geometry.channels import is_channel_data
from ...data.metadata import metadata_of
from ...io.files import claims, read_all
from ...io.listing import stem_of
from ...io.results.saving import save
from ...simulate.samples import SAMPLES
from ..controls.wait_dialog import awaited
from .from_layers import from_layer
from .to_layers import LayerData, to_layer


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    paths = [path] if isinstance(path, str) else path
    return read_layers if all(claims(Path(one)) for one in paths) else None


def read_layers(path: str | Path | list[str]) -> list[LayerData]:
    layers = []
    for one in path if isinstance(path, list) else [path]:
        found = read_all(one)
        own: list[LayerData] = []
        for key, data in found.items():
            # A layer's name shows in screenshots, and napari suggests it as the name of a saved file.
            metadata = metadata_of(data)
            stem = stem_of(Path(one if metadata.is_result else metadata.inputs[0]))
            # A study's images have one name in each of 128/, 64/ and 16/.
            method = f" {folder}" if (folder := Path(one).parent.name) in ("128", "64", "16") else ""
            own.append(to_layer(data, stem.removesuffix(".ome") + method + (f" {key}" if len(found) > 1 else "")))
        if len(own) > 1 and is_channel_data(next(iter(found.values()))):
            # The first stream is the one for the job. On top, it is also the one that the steps pick.
            own = [(values, options | {"visible": False}, kind) for values, options, kind in own[:0:-1]] + own[:1]
        layers += own
    return layers


def _write(kind: str, path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    try:
        save(from_layer(Layer.create(data, attributes, kind), current_viewer()), path)
    except OutputExists as error:
        # napari does not tell a writer whether the user has agreed to replace the file.
        raise InputError(f"{error.finding} Choose another name, or use the plugin's Save step.") from error
    return [path]


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write("image", path, data, attributes)


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write("labels", path, data, attributes)


def write_points(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write("points", path, data, attributes)


def write_tracks(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write("tracks", path, data, attributes)


def write_shapes(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    return _write("shapes", path, data, attributes)


def sample(name: str) -> list[LayerData]:
    stacks = awaited(SAMPLES[name], "Simulating the sample, which takes a few seconds…")
    return [to_layer(data, title) for title, data in stacks.items()]


bubbles, four_pulses, curved, wires, tooth, wire_target, tooth_channels = (partial(sample, name) for name in SAMPLES)
