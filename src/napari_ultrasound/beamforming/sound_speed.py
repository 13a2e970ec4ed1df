"""The sound speed at which channel data focuses best."""

from functools import reduce

import numpy as np
import xarray as xr
from scipy import ndimage

from ..data.errors import InputError
from ..data.geometry.channels import acquisition_of
from ..data.geometry.grid import Grid
from ..data.metadata import metadata_of, with_metadata
from ..data.stage import Progress, part, silent
from .beamformer import Beamformer
from .demodulate import demodulate
from .elements import element_normals, element_places
from .region import Region, cells_of, points_of, region_of
from .settings import Compounding

#: In m/s, from fat and cold water to cartilage.
SPEEDS = np.arange(1340, 1741, 20.0)
#: In wavelengths: the side of the patches that are focused, in a plane and in a volume.
PATCH_SIDE = {2: 32, 3: 12}
MOST_PATCHES = {2: 16, 3: 6}
#: Speeds this far from the best, in m/s, must focus clearly worse.
RIVAL = 80
#: In dB of the fourth powers: by how much at least, and by how much if there are too few patches to test it.
LEAST_LEAD, CLEAR_LEAD = 0.15, 0.5
#: Focused beams move with the speed, and so light each echo more or less. The lead must be larger than that effect.
FOCUSED_LEAD = 1.5


def with_sound_speed(data: xr.DataArray, speed_m_s: float) -> xr.DataArray:
    return with_metadata(data, acquisition=metadata_of(data).acquisition.changed(sound_speed_m_s=speed_m_s))


def estimate_sound_speed(
    data: xr.DataArray, settings: Compounding = Compounding(), progress: Progress = silent
) -> float:
    """The mean sound speed in m/s, as the one that makes the brightest patches of one frame brightest and sharpest.

    A wrong speed spreads each echo and keeps the transmits from adding in phase. Both lower the sum of the envelope's
    fourth powers.
    """
    frame = _one_frame(data)
    stated = Beamformer(frame, settings)
    centres = _bright_places(stated, settings)

    def focus(speeds: np.ndarray, progress: Progress) -> np.ndarray:
        scores = []
        for done, speed in enumerate(speeds):
            progress(done / len(speeds))
            scores.append(_focus_db(frame, stated, settings, centres, float(speed)))
        return np.array(scores)

    levels = focus(SPEEDS, part(progress, 0, 2))
    best = int(np.argmax(np.nan_to_num(levels.sum(axis=1), nan=-np.inf)))
    leads = levels[best] - levels[abs(SPEEDS - SPEEDS[best]) >= RIVAL]
    least = FOCUSED_LEAD if any(wave.kind == "focused" for wave in stated.waves) else LEAST_LEAD
    if best in (0, len(SPEEDS) - 1) or not _is_clear(leads, least):
        raise InputError(
            f"The echoes show no clear focus between {SPEEDS[0]:.0f} and {SPEEDS[-1]:.0f} m/s, so the sound speed "
            "cannot be estimated. Enter it under Calibration, or keep the file's own."
        )
    offsets = np.linspace(-20, 20, 9)
    scores = focus(SPEEDS[best] + offsets, part(progress, 1, 2)).mean(axis=1)
    near = (abs(offsets - offsets[np.nanargmax(scores)]) <= 15) & np.isfinite(scores)
    curve = np.polynomial.Polynomial.fit(offsets[near], scores[near], 2)
    candidates = np.arange(offsets[near][0], offsets[near][-1] + 1)
    return float(SPEEDS[best] + candidates[np.argmax(curve(candidates))])


def _is_clear(leads: np.ndarray, least: float) -> bool:
    """Whether the best speed leads each rival (rival, patch) by more than the patches differ among themselves."""
    leads, patches = leads[np.isfinite(leads).all(axis=1)], leads.shape[1]
    if not leads.size:
        return False
    doubt = 2 * leads.std(axis=1, ddof=1) / np.sqrt(patches) if patches > 2 else CLEAR_LEAD
    return bool((leads.mean(axis=1) > np.maximum(doubt, least)).all())


def _one_frame(data: xr.DataArray) -> xr.DataArray:
    """The middle frame of the strongest pulse, in memory and as IQ."""
    frame = data.isel(time=data.sizes.get("time", 1) // 2, missing_dims="ignore").compute()
    if "pulse" in frame.dims:
        frame = frame.isel(pulse=int(np.argmax([np.nanstd(pulse.values) for pulse in frame.transpose("pulse", ...)])))
    facts = acquisition_of(frame)
    if frame.dtype.kind == "c" or not (facts.frequency_mhz and facts.sampling_mhz):
        return frame
    frame = frame.transpose(..., "sample")
    iq = frame.copy(data=demodulate(frame.values, facts.frequency_mhz, facts.sampling_mhz, facts.start_us))
    return with_metadata(iq, acquisition=metadata_of(frame).acquisition.changed(demodulation_mhz=None))


def _bright_places(beamformer: Beamformer, settings: Compounding) -> np.ndarray:
    """(place, 3): the centres of the brightest patches, but not so near the array that any speed focuses them."""
    coarse = dict.fromkeys(("step_z_mm", "step_x_mm"), beamformer.wavelength_mm) | {"step_y_mm": None}
    region = region_of(beamformer, settings.model_copy(update=coarse))
    grid = region.grid
    envelope = abs(beamformer.images(cells_of(region), int(np.prod(grid.shape))))[0, 0].reshape(grid.shape)
    side = PATCH_SIDE[envelope.ndim]
    # Centring on a speckle that happens to be bright at the stated speed would favour that speed.
    power = ndimage.gaussian_filter(np.square(envelope, dtype=float), side / 6)
    peaks = np.flatnonzero((power == ndimage.maximum_filter(power, side // 2 + 1)) & (power > 0.01 * power.max()))
    points = points_of(grid, peaks[np.argsort(-power.flat[peaks])]).T
    distances = np.linalg.norm(points - _nearest_elements(beamformer, points)[0], axis=1)
    return points[distances > 0.75 * side * beamformer.wavelength_mm][: MOST_PATCHES[envelope.ndim]]


def _nearest_elements(beamformer: Beamformer, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place and the (z, y, x) normal of the element that is nearest to each point."""
    places = element_places(beamformer.probe)
    nearest = np.linalg.norm(points[:, None] - places, axis=-1).argmin(axis=1)
    return places[nearest], np.insert(element_normals(beamformer.probe)[nearest], 1, 0, axis=1)


def _focus_db(
    frame: xr.DataArray, stated: Beamformer, settings: Compounding, centres: np.ndarray, speed: float
) -> np.ndarray:
    """The level of the fourth powers in each patch. NaN if the delays make no wave at this speed."""
    ratio = speed / stated.acquisition.sound_speed_m_s
    try:
        beamformer = Beamformer(with_sound_speed(frame, speed), settings)
    except InputError:
        return np.full(len(centres), np.nan)
    axes = [0, 1, 2] if stated.probe.kind == "matrix" else [0, 2]
    count = 2 * PATCH_SIDE[len(axes)]
    # An echo is as long as a wavelength, and as wide as a wavelength times its range, so the patch stretches with it.
    step = stated.wavelength_mm / 2 * np.array([ratio, ratio**2, ratio**2])[axes]
    taper = reduce(np.multiply.outer, [np.hanning(count)] * len(axes)).ravel() ** 0.5
    levels = []
    for place, centre in zip(centres, _moved(stated, centres, ratio)[:, axes]):
        grid = Grid(shape=(count,) * len(axes), origin=tuple(centre - step * count / 2), step=tuple(step), unit="mm")
        # The echoes move with the speed, but the same elements must listen to them.
        patch = beamformer.images(cells_of(Region(grid, None)), len(taper), weights=stated.weights_at(place))
        envelope = abs(patch[0, 0]).astype(float)
        levels.append(10 * np.log10(taper @ envelope**4 + 1e-300))
    return np.array(levels)


def _moved(beamformer: Beamformer, points: np.ndarray, ratio: float) -> np.ndarray:
    """Where the same echoes are imaged when the speed is `ratio` times as high: the range and the sine both grow."""
    elements, normals = _nearest_elements(beamformer, points)
    rays = points - elements
    depths = (rays * normals).sum(axis=1, keepdims=True)
    sideways = (rays - depths * normals) * ratio**2
    ranges = np.linalg.norm(rays, axis=1, keepdims=True) * ratio
    return elements + sideways + normals * np.sqrt(np.maximum(ranges**2 - np.square(sideways).sum(1, keepdims=True), 0))
