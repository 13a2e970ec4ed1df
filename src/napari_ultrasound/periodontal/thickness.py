"""Gingival thickness as the RUNet paper defines it, and distances between landmarks."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import Field

from ..data.drawn import drawn, vertices
from ..data.errors import InputError
from ..data.metadata import metadata_of
from ..data.report import Report
from ..data.stack import grid_of
from ..data.stage import Data, Numbers, Progress, Settings, silent, stage
from ..data.tables.outline import Shape, outline_table
from .doubt import WIDEST_MM, error_parts, half_interval, seen_part, stored_doubt

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Up to this thickness, the gingiva counts as thin.
THIN_MM = 1.0
PROFILE_STEP_MM = 0.1
LANDMARKS = {"margin": "gingival margin", "junction": "cementoenamel junction", "crest": "bone crest"}


class Thickness(Settings):
    margin: Numbers | None = drawn("point", "Margin", "The gingival margin: z, x in mm. Auto: the outline's free end.")
    distance_mm: float = Field(2, gt=0, le=50, title="From margin (mm)", description="Along the tooth surface.")
    surface: Numbers | None = drawn("path", "Tooth surface", "z, x, z, x, … Auto: the outline's deeper boundary.")
    placed_line: Numbers | None = Field(
        None,
        title="Placed line",
        description="z, x, z, x of a line put by hand in place of the perpendicular.",
    )


class Distances(Settings):
    line: Numbers | None = drawn("line", "Calliper", "Any two points: z, x, z, x.")
    margin: Numbers | None = drawn("point", "Margin", "The gingival margin: z, x.")
    junction: Numbers | None = drawn("point", "Junction", "The cementoenamel junction: z, x.")
    crest: Numbers | None = drawn("point", "Crest", "The alveolar bone crest: z, x.")


@stage("thickness", "Thickness", "images", "outlines")
def thickness(outline: Data, settings: Thickness = Thickness(), progress: Progress = silent) -> Report:
    """The gingiva's thickness perpendicular to the tooth surface, 2 mm along it from the margin.

    On a proposal that nobody has changed, it comes with a 90% interval, and is refused if that is too wide.
    """
    from . import surface as geometry
    from .regions import regions_of, unit_and_grid

    unit, grid = unit_and_grid(outline)
    if unit != "mm":
        raise InputError("The image has no pixel size, so it gives no millimetres. Calibrate it first.")
    regions = {frame: region for frame, region in regions_of(outline).items() if not region.is_empty}
    if not regions and metadata_of(outline).outline == "proposed":
        raise InputError("The outline is empty: none was proposed for this image.")
    if len(regions) > 1:
        raise InputError("Thickness is measured on one frame, and this outline has several.")
    margin = vertices(settings.margin, "point", "margin")[0] if settings.margin else None
    upside_down, doubt = metadata_of(outline).upside_down, stored_doubt(outline)
    field = seen_part(grid, doubt) if grid else None
    gingiva = geometry.gingiva_near(next(iter(regions.values()), []), margin)
    margin = geometry.find_margin(gingiva, field, upside_down) if margin is None else margin
    if settings.surface:
        surface = geometry.drawn_surface(
            vertices(settings.surface, "path", "tooth surface"), gingiva, margin, upside_down
        )
    else:
        surface = geometry.deeper_boundary(gingiva, margin, field, upside_down)
    line = geometry.perpendicular(surface, gingiva, settings.distance_mm, field)
    line = vertices(settings.placed_line, "line", "placed line") if settings.placed_line else line
    if line is None:
        raise InputError(f"The outline does not reach {settings.distance_mm:g} mm from the margin within the image.")
    along = np.arange(1, int(len(surface.points) * geometry.STEP / PROFILE_STEP_MM) + 1) * PROFILE_STEP_MM
    lines = (geometry.perpendicular(surface, gingiva, distance, field) for distance in along)
    profile = pd.DataFrame(
        {"distance_mm": along, "thickness_mm": [np.nan if one is None else _length(one) for one in lines]}
    )
    measured = round(_length(line), 2)
    values: dict[str, Any] = {"thickness_mm": measured}
    if grid and doubt and not settings.placed_line:
        values |= _interval(_length(line), half_interval(error_parts(doubt, grid, line, settings.distance_mm, profile)))
    values |= {"biotype": _biotype(values)}
    values |= {"distance_mm": settings.distance_mm, "margin_z_mm": margin[0], "margin_x_mm": margin[1]}
    values |= _provenance(outline) | ({"placed_by_hand": True} if settings.placed_line else {})
    walked = surface.points[: round(settings.distance_mm / geometry.STEP) + 1]
    construction = [
        Shape("path", np.vstack([walked[:-1:40], walked[-1]]), label="surface"),
        Shape("line", line, label="thickness"),
    ]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(profile["distance_mm"], profile["thickness_mm"])
        axes.plot(settings.distance_mm, measured, "o")
        if "thickness_low_mm" in values:
            axes.vlines(settings.distance_mm, values["thickness_low_mm"], values["thickness_high_mm"], "C1")
        axes.set(xlabel="From the margin (mm)", ylabel="Thickness (mm)", xlim=(0, None), ylim=(0, None))

    return Report(
        "Thickness",
        values,
        profile.assign(**_provenance(outline)),
        draw,
        {"construction": outline_table(construction, "mm")},
    )


@stage("distances", "Calliper and landmarks", "images")
def distances(image: Any, settings: Distances = Distances(), progress: Progress = silent) -> Report:
    """The length of a line, and the straight distances between the landmarks that are given."""
    unit = grid_of(image).unit
    marks = {name: vertices(getattr(settings, name), "point", name)[0] for name in LANDMARKS if getattr(settings, name)}
    values = {f"{a}_to_{b}_{unit}": _length(np.array([marks[a], marks[b]])) for a, b in combinations(marks, 2)}
    if settings.line:
        values[f"length_{unit}"] = _length(vertices(settings.line, "line", "line"))
    if not values:
        raise InputError("Draw a line, or mark at least two landmarks.")
    return Report("Distances", {name: round(value, 2) for name, value in values.items()} | _provenance(image))


def measure_gingiva(mask: Any, landmarks: dict[str, tuple[float, ...]], distance_mm: float) -> Report:
    """All that an outline and its landmarks allow; a `note` says why a thickness is missing."""
    try:
        report = thickness(mask, Thickness(margin=landmarks.get("margin"), distance_mm=distance_mm))
    except InputError as error:
        report = Report("Thickness", {"note": str(error)})
    if len(landmarks) > 1:
        report.values |= distances(mask, Distances(**landmarks)).values
    return report


def _interval(thickness_mm: float, half_mm: float) -> dict[str, float]:
    if half_mm > WIDEST_MM:
        raise InputError(
            f"The thickness is withheld, because the proposed outline is uncertain by {half_mm:.2f} mm there. "
            "Check and correct the outline by hand."
        )
    return {"thickness_low_mm": round(thickness_mm - half_mm, 3), "thickness_high_mm": round(thickness_mm + half_mm, 3)}


def _biotype(values: dict[str, float]) -> str:
    low, high = (values.get(f"thickness_{end}_mm", values["thickness_mm"]) for end in ("low", "high"))
    return "thin" if high <= THIN_MM else "thick" if low > THIN_MM else "borderline"


def _length(line: np.ndarray) -> float:
    return float(np.linalg.norm(line[1] - line[0]))


def _provenance(data: Data) -> dict[str, Any]:
    return metadata_of(data).model_dump(include={"restored", "outline"}, exclude_defaults=True)
