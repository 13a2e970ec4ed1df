"""Compiled detection of peaks and of their sub-pixel centres, in frames (time, z, x) of contrast."""

import numpy as np
from numba import njit

kernel = njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
#: A peak this much fainter than a near neighbour is taken for its side lobe.
SIDE_LOBE = 0.2


@kernel
def find_peaks(frames: np.ndarray, threshold: float, fwhm_z: float, fwhm_x: float) -> np.ndarray:
    """(frame, row, column) of each pixel above the threshold that is the highest within half a width."""
    count, rows, columns = frames.shape
    near_z, near_x = max(int(fwhm_z / 2), 1), max(int(fwhm_x / 2), 1)
    far_z, far_x = round(1.5 * fwhm_z), round(3 * fwhm_x)
    found = []
    for t in range(count):
        image = frames[t]
        for z in range(1, rows - 1):
            for x in range(1, columns - 1):
                value = image[z, x]
                if (
                    value > threshold
                    and _is_highest(image, z, x, near_z, near_x, value)
                    and _is_highest(image, z, x, far_z, far_x, value / SIDE_LOBE)
                ):
                    found.append((t, z, x))
    peaks = np.empty((len(found), 3), np.int64)
    for index, (t, z, x) in enumerate(found):
        peaks[index, 0], peaks[index, 1], peaks[index, 2] = t, z, x
    return peaks


@kernel
def _is_highest(image: np.ndarray, z: int, x: int, reach_z: int, reach_x: int, value: float) -> bool:
    for i in range(max(z - reach_z, 0), min(z + reach_z + 1, image.shape[0])):
        for j in range(max(x - reach_x, 0), min(x + reach_x + 1, image.shape[1])):
            # Of equal pixels, as on a saturated top, the first counts.
            if image[i, j] > value or (image[i, j] == value and (i, j) < (z, x)):
                return False
    return True


@kernel
def fit_gaussians(frames: np.ndarray, peaks: np.ndarray, sigma_z: float, sigma_x: float) -> np.ndarray:
    """Least-squares (z, x) of a Gaussian of known width and free height, by Gauss-Newton steps."""
    centres = np.empty((len(peaks), 2))
    reach_z, reach_x = max(round(1.3 * sigma_z), 1), max(round(1.3 * sigma_x), 1)
    across = np.empty(2 * reach_x + 1)
    for index in range(len(peaks)):
        image, z, x = frames[peaks[index, 0]], float(peaks[index, 1]), float(peaks[index, 2])
        for step in range(8):
            if step < 4:
                row, column = round(z), round(x)
                top, bottom = max(row - reach_z, 0), min(row + reach_z + 1, image.shape[0])
                left, right = max(column - reach_x, 0), min(column + reach_x + 1, image.shape[1])
            for j in range(left, right):
                across[j - left] = np.exp(-0.5 * ((j - x) / sigma_x) ** 2)
            # The Gaussian is separable, so its moments are too.
            data = data_z = data_x = z0 = z1 = z2 = x0 = x1 = x2 = 0.0
            for i in range(top, bottom):
                down = np.exp(-0.5 * ((i - z) / sigma_z) ** 2)
                z0, z1, z2 = z0 + down**2, z1 + down**2 * (i - z), z2 + (down * (i - z)) ** 2
                for j in range(left, right):
                    weighted = image[i, j] * down * across[j - left]
                    data, data_z, data_x = (
                        data + weighted,
                        data_z + weighted * (i - z),
                        data_x + weighted * (j - x),
                    )
            for j in range(left, right):
                square = across[j - left] ** 2
                x0, x1, x2 = x0 + square, x1 + square * (j - x), x2 + square * (j - x) ** 2
            move_z = sigma_z**2 * (data_z / (data + 1e-20) - z1 / z0) / (z2 / z0 - (z1 / z0) ** 2 + 1e-9)
            move_x = sigma_x**2 * (data_x / (data + 1e-20) - x1 / x0) / (x2 / x0 - (x1 / x0) ** 2 + 1e-9)
            z = min(max(z + min(max(move_z, -0.5 * reach_z), 0.5 * reach_z), top), bottom - 1)
            x = min(max(x + min(max(move_x, -0.5 * reach_x), 0.5 * reach_x), left), right - 1)
            if abs(move_z) + abs(move_x) < 2e-3:
                break
        centres[index, 0], centres[index, 1] = z, x
    return centres


@kernel
def radial_centres(frames: np.ndarray, peaks: np.ndarray, sigma_z: float, sigma_x: float) -> np.ndarray:
    """(z, x) nearest to all gradient lines (Parthasarathy 2012), on axes scaled to make bubbles round."""
    centres = np.empty((len(peaks), 2))
    reach_z, reach_x = max(round(1.6 * sigma_z), 1), max(round(1.6 * sigma_x), 1)
    for index in range(len(peaks)):
        image, row, column = frames[peaks[index, 0]], peaks[index, 1], peaks[index, 2]
        zz = zx = xx = toward_z = toward_x = 0.0
        for i in range(max(row - reach_z, 0), min(row + reach_z, image.shape[0] - 1)):
            for j in range(max(column - reach_x, 0), min(column + reach_x, image.shape[1] - 1)):
                # Differences of the logarithm point exactly at a Gaussian's centre, however coarse the pixels.
                a, b = np.log(image[i, j] + 0.1), np.log(image[i, j + 1] + 0.1)
                c, d = np.log(image[i + 1, j] + 0.1), np.log(image[i + 1, j + 1] + 0.1)
                slope_z, slope_x = (c + d - a - b) * sigma_z, (b + d - a - c) * sigma_x
                z, x = (i + 0.5 - row) / sigma_z, (j + 0.5 - column) / sigma_x
                weight = np.exp((a + b + c + d) / 2)
                offset = slope_x * z - slope_z * x
                zz, zx, xx = (
                    zz + weight * slope_x**2,
                    zx - weight * slope_z * slope_x,
                    xx + weight * slope_z**2,
                )
                toward_z, toward_x = (
                    toward_z + weight * slope_x * offset,
                    toward_x - weight * slope_z * offset,
                )
        determinant = zz * xx - zx * zx + 1e-20
        centres[index, 0] = row + min(max(sigma_z * (xx * toward_z - zx * toward_x) / determinant, -reach_z), reach_z)
        centres[index, 1] = column + min(
            max(sigma_x * (zz * toward_x - zx * toward_z) / determinant, -reach_x), reach_x
        )
    return centres
