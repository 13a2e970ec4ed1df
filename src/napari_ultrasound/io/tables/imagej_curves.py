"""The curves that an ImageJ ROI stores only the measures of. Points are (y, x), counted as ImageJ does."""

import struct

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

TURN = np.linspace(0, 2 * np.pi, 180, endpoint=False)
CIRCLE = np.column_stack([np.sin(TURN), np.cos(TURN)])
SQUARE = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])


def points_of(roi: ImagejRoi, closed: bool) -> np.ndarray:
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return _in_box(roi)
    if roi.subtype in (ROI_SUBTYPE.ELLIPSE, ROI_SUBTYPE.ROTATED_RECT) and (roi.x1, roi.y1) != (roi.x2, roi.y2):
        return _about_axis(roi)
    points = np.asarray(roi.coordinates(), float)[:, ::-1]
    fitted = roi.options & ROI_OPTIONS.SPLINE_FIT and roi.roitype != ROI_TYPE.POINT and len(points) > 2
    return _spline(points, closed) if fitted else points


def _in_box(roi: ImagejRoi) -> np.ndarray:
    corner = np.array([roi.yd, roi.xd] if roi.widthd else [roi.top, roi.left])
    size = np.array([roi.heightd, roi.widthd] if roi.widthd else [roi.bottom - roi.top, roi.right - roi.left])
    if roi.roitype == ROI_TYPE.OVAL:
        return corner + size * (1 + CIRCLE) / 2
    if roi.rounded_rect_arc_size <= 0:
        return corner + size * SQUARE
    diameter = np.minimum(roi.rounded_rect_arc_size, size)
    quarters = [CIRCLE.take(range(start, start + 46), axis=0, mode="wrap") for start in (90, 135, 0, 45)]
    return corner + np.vstack([(size - diameter) * at + diameter * (1 + arc) / 2 for at, arc in zip(SQUARE, quarters)])


def _about_axis(roi: ImagejRoi) -> np.ndarray:
    """An ellipse or a rotated rectangle, from the ends of its axis."""
    ends = np.array([[roi.y1, roi.x1], [roi.y2, roi.x2]])
    along = (ends[1] - ends[0]) / 2
    across = along[::-1] * (1, -1)
    # The ellipse's aspect ratio, or the rectangle's width, is a float in the bytes of three other fields.
    fields = struct.pack(">BBh", roi.arrow_style_or_aspect_ratio, roi.arrow_head_size, roi.rounded_rect_arc_size)
    (measure,) = struct.unpack(">f", fields)
    if roi.subtype == ROI_SUBTYPE.ELLIPSE:
        return ends.mean(axis=0) + CIRCLE @ [along, across * measure]
    return ends.mean(axis=0) + (2 * SQUARE - 1) @ [along, across / np.hypot(*across) * measure / 2]


def _spline(knots: np.ndarray, closed: bool) -> np.ndarray:
    """As ImageJ fits it: a cubic whose parameter grows by the square root of the distance between knots."""
    from scipy.interpolate import CubicSpline

    knots = np.vstack([knots, knots[0]]) if closed else knots
    distances = np.hypot(*np.diff(knots, axis=0).T)
    at = np.r_[0, np.sqrt(distances).clip(min=0.001).cumsum()]
    count = int(np.clip(distances.sum() / 2, 100, 10_000))
    points = CubicSpline(at, knots, bc_type="periodic" if closed else "natural")(np.linspace(0, at[-1], count))
    return points[:-1] if closed else points
