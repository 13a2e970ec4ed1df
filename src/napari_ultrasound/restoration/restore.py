"""The restoring stage, which takes the best route that its input allows."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr
from pydantic import Field

from ..beamforming.compound import compound
from ..beamforming.settings import Compounding
from ..beamforming.sound_speed import estimate_sound_speed, with_sound_speed
from ..data.errors import InputError
from ..data.geometry.channels import acquisition_of, is_channel_data
from ..data.metadata import metadata_of, with_metadata
from ..data.quantity import PICTURES, Quantity
from ..data.stack import with_values
from ..data.stage import Device, Progress, Settings, device_field, silent, stage
from ..imaging.bmode import BMode, bmode
from .from_images import restore_images

#: A fit that predicts less than this fraction of the left-out channels is reported as poor.
POOR_FIT = 0.2


class Restoration(BMode, Compounding):
    channels: int | None = Field(
        None,
        ge=2,
        title="Channels",
        description="Thins out channel data that has more. For an image it is only a hint. Auto: as the data shows.",
    )
    off_in_transmit: bool = Field(
        False, title="Off in transmit", description="The dead channels did not fire. Otherwise the data decides that."
    )
    any_scene: bool = Field(
        False, title="Any scene", description="Also restore images that show no tooth. This can remove faint tissue."
    )
    weights: Path | None = Field(
        None, title="Weights", description="Your own, which work on the image. Auto: the shipped ones, or the fit."
    )
    device: Device = device_field()


#: The settings that only channel data has any use for.
FOR_CHANNEL_DATA = tuple(
    name for name in Restoration.model_fields if name not in ("channels", "any_scene", "weights", "device")
)


@stage("restore", "RUNet", "images", "channels", quantities=PICTURES)
def restore(
    stack: xr.DataArray,
    settings: Restoration = Restoration(),
    progress: Progress = silent,
    *,
    preview: Callable[[xr.DataArray], None] | None = None,
) -> xr.DataArray:
    """Estimate the full array's B-mode image, from a sparse array's channel data or from its image.

    Channel data is fitted with scatterers, which recovers speckle too. An image goes through RUNet, as far as it needs.

    Parameters
    ----------
    stack
        Channel data, in which columns of zeros are dead channels; or B-mode or IQ images.
    settings
        For channel data, also the grid and the dynamic range, as in compounding.
    preview
        Called with early pictures of the first frame while channel data is fitted.

    Returns
    -------
    xarray.DataArray
        From channel data, the image in dB on the grid that compounding gives the full array. From an image, one of
        the same type and calibration. The coordinate ``uncertainty`` is the expected error of the local mean
        brightness, in the image's own values.
    """
    if metadata_of(stack).restored:
        raise InputError("This image is already restored.")
    if is_channel_data(stack):
        return _from_channels(stack, settings, progress, preview)
    channels = metadata_of(stack).receive_channels or settings.channels
    return restore_images(stack, settings.weights, channels, settings.any_scene, settings.device, progress)


def _from_channels(
    data: xr.DataArray, settings: Restoration, progress: Progress, preview: Callable[[xr.DataArray], None] | None
) -> xr.DataArray:
    from .channels.stack import NoModel, restore_channels

    probe = acquisition_of(data).known_probe()
    if probe and probe.kind == "matrix":
        raise InputError("This is a matrix array's data, but only planes can be restored.")
    compounding = _part_of(settings, Compounding)
    display = _part_of(settings, BMode)
    found: dict[str, Any] = {}
    if compounding.estimate_sound_speed:
        found["sound_speed_m_s"] = estimate_sound_speed(data, compounding, lambda _: progress(0))
        data = with_sound_speed(data, found["sound_speed_m_s"])
        compounding = compounding.model_copy(update={"estimate_sound_speed": False})
    try:
        if settings.weights:
            raise NoModel("Weights were given.")
        result = restore_channels(data, compounding, display, settings.off_in_transmit, progress, preview)
    except NoModel as reason:
        image = bmode(compound(data, compounding, lambda _: progress(0)), display)
        result = restore_images(
            image, settings.weights, settings.channels, settings.any_scene, settings.device, progress
        )
        found["not_fitted"] = str(reason)
    return with_metadata(result, found=(metadata_of(result).found or {}) | found)


def _part_of[Part: Settings](settings: Restoration, model: type[Part]) -> Part:
    return model(**settings.model_dump(include=set(model.model_fields)))


def uncertainty_of(restored: xr.DataArray) -> xr.DataArray:
    """The expected error as an image of its own."""
    return with_values(restored.drop_vars("uncertainty"), restored["uncertainty"].data, Quantity.UNCERTAINTY)


def restoration_note(restored: xr.DataArray) -> str:
    """What `restore` has just done and how far to trust it, in a sentence or two."""
    step = metadata_of(restored).history[-1]
    found, hint = step["found"], step["settings"]["channels"]
    if found["restored_from"] == "image":
        reason = f"{found['not_fitted']} So its image was taken. " if "not_fitted" in found else ""
        if not found["frames_changed"] and found["looks_sparse"]:
            return (
                f"{reason}The image is left as it is. It shows no gingiva, and in other scenes RUNet can take faint "
                "tissue for an artefact. Restore its channel data, or choose Any scene (--any-scene)."
            )
        if not found["frames_changed"]:
            return f"{reason}The image is left as it is: it shows no artefact that can be removed safely."
        if found["channels"] is None:
            return f"{reason}Restored from the image. Check that no faint tissue is lost."
        unlike = f", not {hint}" if hint not in (None, found["channels"]) else ""
        return f"{reason}Restored from the image, which looks like one from {found['channels']} channels{unlike}."
    if "left_out_predicted" not in found:
        return f"All {found['channels']} channels are live, so the image is only compounded."
    predicted = f"The fit predicts {found['left_out_predicted']:.0%} of the echoes in channels that were left out"
    if not found["frames_changed"]:
        return f"{predicted}, so the image is only compounded. Check the frequency, the pitch and the delays."
    silent_in = "transmit and receive" if found["off_in_transmit"] else "receive only"
    counts = f"{found['channels']} of {found['full_channels']} channels"
    sentences = [f"Restored from {counts}, with the others off in {silent_in}. {predicted}."]
    if found["left_out_predicted"] < POOR_FIT:
        sentences.append("That is little, so expect a small gain. Check the frequency, the pitch and the delays.")
    if "unseen" in found:
        sentences.append(f"A block of dead elements hides {found['unseen']:.0%} of the image. Do not measure there.")
    return " ".join(sentences)
