"""Image quality: against a reference, between two regions, and along a line."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from ..data.drawn import drawn, vertices
from ..data.errors import InputError
from ..data.geometry.imaged_region import region_box, sector_mask
from ..data.metadata import metadata_of
from ..data.piecewise import in_threads, load, split
from ..data.quantity import Quantity
from ..data.report import Report
from ..data.stack import grid_of, quantity_of, with_values
from ..data.stage import Numbers, Progress, Settings, kind_of, silent, stage
from ..data.tables.outline import fill_polygon
from ..imaging.beamformed_rf import rf_as_iq
from ..imaging.grey import as_shown, grey_scale
from .profile import crossings_around_peak, sample_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The radius of SSIM's window, in pixels.
RIM = 5


class Comparison(Settings):
    pass


class Compressed(Settings):
    grey_range_db: float | None = Field(
        None,
        gt=0,
        le=200,
        title="Grey range (dB)",
        description="From black to white. Unknown: grey levels are used.",
    )


class Contrast(Compressed):
    target: Numbers | None = drawn("polygon", "Target", "Its corners: z, x, z, x, …")
    background: Numbers | None = drawn("polygon", "Background", "Its corners: z, x, z, x, …")


class Profile(Compressed):
    line: Numbers | None = drawn("line", "Line", "Across the feature: z, x, z, x.")
    width: float = Field(0, ge=0, title="Width", description="Of the band that is averaged, in mm or pixels.")


@stage("quality", "Image quality", "images", quantities=frozenset(Quantity) - {Quantity.MASK})
def image_quality(
    image: xr.DataArray,
    settings: Comparison = Comparison(),
    progress: Progress = silent,
    *,
    reference: xr.DataArray,
) -> Report:
    """SSIM with its local map, MSE and PSNR against a reference image.

    MSE is in the reference's own values. SSIM has the usual Gaussian window of σ = 1.5 pixels.
    """
    if kind_of(reference) != "images" or image.shape != reference.shape:
        raise InputError(f"The image has the shape {image.shape}, but the reference {reference.shape}.")
    ours, theirs = grid_of(image), grid_of(reference)
    if ours.unit == theirs.unit and not np.allclose(ours.step, theirs.step, rtol=1e-3):
        raise InputError("The image and the reference differ in pixel size.")
    # The captions around a scanner's image are the same in both, and would flatter every score.
    box = region_box(reference if metadata_of(reference).imaged_region else image)
    image, reference = image[..., *box], reference[..., *box]
    if min(image.shape[-2:]) < 11:
        raise InputError("SSIM needs images of at least 11 × 11 pixels.")
    image, reference = as_shown(image), as_shown(reference)
    scale = grey_scale(reference)
    # Images of one type share a scale; only different types are brought to a common one.
    own = scale if image.dtype == reference.dtype else grey_scale(image)
    # Outside a sector both images are black, which would flatter the scores too.
    inside = sector_mask(reference if metadata_of(reference).sector else image, grid_of(reference))
    if not inside[RIM:-RIM, RIM:-RIM].any():
        raise InputError("These images lie outside the sector that was imaged.")
    counted, counted_for_ssim = (True, True) if inside.all() else (inside, inside[RIM:-RIM, RIM:-RIM])
    local, rows = np.empty(image.shape, np.float32), []
    for done, index in enumerate(np.ndindex(image.shape[:-2])):
        progress(done / np.prod(image.shape[:-2]))
        a, b = own.to_unit(load(image.data[index])), scale.to_unit(load(reference.data[index]))
        local[index], error = _local_ssim(a, b), np.square(a - b).mean(dtype=float, where=counted)
        row = {"ssim": local[index][RIM:-RIM, RIM:-RIM].mean(dtype=float, where=counted_for_ssim)}
        row |= {"mse": error * (scale.white - scale.black) ** 2, "psnr_db": -10 * np.log10(error) if error else np.inf}
        rows.append(row)
    table = pd.DataFrame(rows).assign(**_marks(image))
    overlay = with_values(image.reset_coords(drop=True), local, Quantity.SSIM)
    return Report(
        "Image quality",
        pd.DataFrame(rows).mean().to_dict() | _marks(image),
        table,
        overlays={"SSIM": overlay},
    )


@stage("contrast", "Contrast and gCNR", "images", axes=())
def contrast(image: xr.DataArray, settings: Contrast = Contrast(), progress: Progress = silent) -> Report:
    """The contrast and the generalized contrast-to-noise ratio between two regions."""
    (values, in_db), grid = _levels(image, settings), grid_of(image)
    regions = (vertices(getattr(settings, name), "polygon", name) for name in ("target", "background"))
    inside = sector_mask(image, grid)
    target, background = (values[inside & fill_polygon(grid.shape, grid.to_pixels(corners))] for corners in regions)
    if min(len(target), len(background)) < 16:
        raise InputError("Each region must cover at least 16 pixels of the image.")
    # Bins of equal counts make gCNR the same under any grey curve, and few enough that chance does not separate.
    bins = int(np.clip(min(len(target), len(background)) ** 0.5 / 2, 4, 100))
    edges = np.r_[np.unique([np.quantile(v, np.linspace(0, 1, bins // 2 + 1)) for v in (target, background)]), np.inf]
    shares = [np.histogram(region, edges)[0] / len(region) for region in (target, background)]
    result = {"contrast_grey": target.mean() - background.mean()}
    if in_db:
        result = {"contrast_db": 10 * np.log10(np.mean(10 ** (target / 10)) / np.mean(10 ** (background / 10)))}
    spread = np.sqrt(target.var() + background.var())
    result |= {
        "cnr": abs(target.mean() - background.mean()) / spread if spread else None,
        "gcnr": 1 - np.minimum(*shares).sum(),
    }
    return Report("Contrast", result | _marks(image))


@stage("profile", "Line profile", "images", axes=())
def line_profile(image: xr.DataArray, settings: Profile = Profile(), progress: Progress = silent) -> Report:
    """The values along a line, and the full width at half maximum of their peak.

    Where levels are known in dB, half maximum is −6 dB. Otherwise it is half-way up from the line's darkest.
    """
    (values, in_db), grid = _levels(image, settings), grid_of(image)
    linear = 10 ** ((values - values.max()) / 20) if in_db else values
    distances, profile = sample_line(linear, grid, vertices(settings.line, "line", "line"), settings.width)
    level = (profile.max() + (0 if in_db else profile.min())) / 2
    ends = crossings_around_peak(distances, profile, level)
    result = {
        f"fwhm_{grid.unit}": ends[1] - ends[0] if ends else None,
        f"peak_at_{grid.unit}": distances[profile.argmax()],
    }
    result["half_of"] = quantity = "amplitude" if in_db else "value"

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(distances, profile)
        if ends:
            axes.plot(ends, [level, level])
        axes.set(xlabel=f"Along the line ({grid.unit})", ylabel=quantity.capitalize())

    table = pd.DataFrame({f"distance_{grid.unit}": distances, quantity: profile, **_marks(image)})
    return Report("Line profile", result | _marks(image), table, draw)


def _local_ssim(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """In overlapping bands of rows, which stay in cache and use every core."""
    from skimage.metrics import structural_similarity

    def in_band(rows: slice) -> np.ndarray:
        wide = slice(max(rows.start - RIM, 0), rows.stop + RIM)
        options = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False, "full": True}
        return structural_similarity(a[wide], b[wide], **options)[1][rows.start - wide.start : rows.stop - wide.start]

    return np.vstack(in_threads(in_band, split(len(a), 128)))


def _levels(image: xr.DataArray, settings: Compressed) -> tuple[np.ndarray, bool]:
    """One image's values, and whether they are in dB."""
    quantity = quantity_of(image)
    values = np.asarray(rf_as_iq(image).squeeze())
    values = values if values.dtype.kind in "iu" and quantity is not Quantity.DECIBELS else np.nan_to_num(values * 1.0)
    if values.dtype.kind == "c":
        return 20 * np.log10(np.maximum(abs(values), 1e-30), dtype=float), True
    if quantity is Quantity.POWER:
        return 10 * np.log10(np.maximum(values, 1e-30), dtype=float), True
    if settings.grey_range_db and quantity is not Quantity.DECIBELS:
        return grey_scale(image).to_unit(values).astype(float) * settings.grey_range_db, True
    return values, quantity is Quantity.DECIBELS


def _marks(image: xr.DataArray) -> dict[str, Any]:
    return {"restored": True} if metadata_of(image).restored else {}
