"""ImageJ's .roi and RoiSet.zip. ImageJ counts from a pixel's corner, and we from its centre."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from roifile import ROI_TYPE, ImagejRoi

from ...data.errors import InputError
from ...data.geometry.grid import Grid
from ...data.metadata import metadata_of
from ...data.tables.outline import EVERY_FRAME, Shape, contours, outline_table, shapes_of
from ...data.tables.table import unit_of
from ..images.masks import labels_in
from .imagej_curves import points_of

MAX_UNPACKED_BYTES = 2**28
OPEN = {
    ROI_TYPE.LINE: "line",
    ROI_TYPE.POLYLINE: "path",
    ROI_TYPE.FREELINE: "path",
    ROI_TYPE.ANGLE: "path",
    ROI_TYPE.POINT: "point",
}
TYPES = {
    "polygon": ROI_TYPE.POLYGON,
    "line": ROI_TYPE.POLYLINE,
    "path": ROI_TYPE.POLYLINE,
    "point": ROI_TYPE.POINT,
}


def read(path: Path) -> dict[str, pd.DataFrame]:
    if path.suffix.lower() == ".roi":
        rois = [ImagejRoi.fromfile(path)]
    else:
        with zipfile.ZipFile(path) as archive:
            members = [
                m
                for m in archive.infolist()
                if m.filename.lower().endswith(".roi") and not Path(m.filename).name.startswith(".")
            ]
            if not members or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"The archive holds no ImageJ ROIs, or more than {MAX_UNPACKED_BYTES >> 20} MB of them."
                )
            rois = [ImagejRoi.frombytes(archive.read(member)) for member in members]
    return {"outlines": outline_table((shape for roi in rois for shape in _shapes(roi)), "px")}  # type: ignore[arg-type]


def write(data: pd.DataFrame | xr.DataArray, path: Path) -> None:
    """A mask's contours, or outlines on the pixels of the image that they were drawn on."""
    if isinstance(data, xr.DataArray):
        frames = enumerate(data.values) if data.ndim == 3 else [(EVERY_FRAME, data.values)]
        if data.ndim > 3 or data.dtype.kind == "c":
            raise InputError("Only masks and outlines can be saved as ROIs.")
        shapes = [
            shape._replace(frame=frame, label="gingiva")
            for frame, mask in frames
            for shape in contours(labels_in(mask) != 0)
        ]
    elif "outline" not in data or (unit_of(data) == "mm" and metadata_of(data).grid is None):
        raise InputError("ROIs are in pixels: this needs outlines, and the image that they were drawn on.")
    else:
        grid = metadata_of(data).grid or Grid(shape=(2, 2))
        shapes = [shape._replace(vertices=grid.to_pixels(shape.vertices)) for shape in shapes_of(data)]
    starts = [index for index, shape in enumerate(shapes) if shape.kind != "hole"]
    rois = [_roi(shapes[start:end]) for start, end in zip(starts, [*starts[1:], len(shapes)])]
    if not rois or (path.suffix.lower() == ".roi" and len(rois) > 1):
        raise InputError(f"There are {len(rois)} shapes. A .roi file holds one, and a .zip one or more.")
    if path.suffix.lower() == ".roi":
        path.write_bytes(rois[0].tobytes())
        return
    with zipfile.ZipFile(path, "w") as archive:
        for number, roi in enumerate(rois, start=1):
            archive.writestr(f"{number:04d}.roi", roi.tobytes())


def _shapes(roi: ImagejRoi) -> list[Shape]:
    frame, label = (roi.t_position or roi.z_position or roi.position) - 1, roi.name or "1"
    kind = OPEN.get(roi.roitype, "polygon")
    if roi.composite:
        return _nested([ring[:, ::-1] - 0.5 for ring in roi.coordinates(multi=True)], frame, label)
    points = points_of(roi, closed=kind == "polygon")
    # ImageJ puts lines and points on pixel centres, and only areas on their corners.
    return [Shape(kind, points - 0.5 * (kind == "polygon"), frame, label)]


def _nested(rings: list[np.ndarray], frame: int, label: str) -> list[Shape]:
    """A composite ROI covers what an odd number of its rings do."""
    import shapely

    region = shapely.Polygon()
    for ring in rings:
        region ^= (
            shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False)
            if len(ring) > 2
            else region & shapely.Polygon()
        )
    return [
        Shape("hole" if index else "polygon", shapely.get_coordinates(ring)[:-1], frame, label)
        for polygon in shapely.get_parts(region)
        for index, ring in enumerate(shapely.get_rings(polygon))
    ]


def _roi(rings: list[Shape]) -> ImagejRoi:
    first = rings[0]
    roi = ImagejRoi.frompoints(
        (first.vertices[:, ::-1] + 0.5 * (first.kind == "polygon")).astype(np.float32), name=first.label
    )
    roi.roitype, roi.position = TYPES[first.kind], first.frame + 1
    if len(rings) > 1:
        # A Java path: 0 moves to a point, 1 draws a line to one, and 4 closes the ring.
        steps = [
            np.r_[np.column_stack([np.arange(len(r.vertices)) > 0, r.vertices[:, ::-1] + 0.5]).ravel(), 4]
            for r in rings
        ]
        path = np.concatenate(steps).astype(np.float32)
        roi = ImagejRoi(
            roitype=ROI_TYPE.RECT,
            name=roi.name,
            position=roi.position,
            top=roi.top,
            left=roi.left,
            bottom=roi.bottom,
            right=roi.right,
        )
        roi.multi_coordinates, roi.shape_roi_size = path, len(path)
    return roi
