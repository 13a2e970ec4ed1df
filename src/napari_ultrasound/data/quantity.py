"""What the values of a stack are."""

from enum import StrEnum


class Quantity(StrEnum):
    """What the values of a stack are. `make_stack` takes these, or their names in lower case."""

    RF = "rf"
    IQ = "iq"
    AMPLITUDE = "amplitude"
    POWER = "power"
    MAXIMUM = "maximum"
    DECIBELS = "db"
    #: Log-compressed levels, as a screen shows them.
    GREY = "grey"
    #: Real values that their file does not explain. They may be RF, an envelope or grey levels.
    UNSTATED = "unstated"
    MASK = "mask"
    DENSITY = "density"
    TRACK_DENSITY = "track_density"
    SPEED = "speed"
    AXIAL_FLOW = "axial_flow"
    DIRECTION = "direction"
    UNCERTAINTY = "uncertainty"
    SSIM = "ssim"
    OVERLAP = "overlap"

    @property
    def array_name(self) -> str:
        """The name of a stack of this quantity, and of its variable in Zarr."""
        return _ARRAY_NAMES.get(self, self.value)

    @classmethod
    def named(cls, array_name: str) -> Quantity | None:
        """The quantity that only arrays of this name have."""
        with_unit = [quantity for quantity in (cls.SPEED, cls.AXIAL_FLOW) if array_name.startswith(f"{quantity}_")]
        matching = with_unit or [quantity for quantity in cls if quantity.array_name == array_name]
        return matching[0] if len(matching) == 1 else None

    @property
    def described(self) -> str:
        return _DESCRIPTIONS.get(self, "a map or a mask" if self not in PICTURES else "an image of echoes")


#: Echoes that a filter or a localizer can work on.
ECHOES = frozenset(
    {Quantity.RF, Quantity.IQ, Quantity.AMPLITUDE, Quantity.POWER, Quantity.MAXIMUM, Quantity.GREY, Quantity.UNSTATED}
)
#: Whatever shows the anatomy.
PICTURES = ECHOES | {Quantity.DECIBELS}
#: Maps of bubbles and flow, which are laid over the anatomy.
MAPS = frozenset({Quantity.DENSITY, Quantity.TRACK_DENSITY, Quantity.SPEED, Quantity.AXIAL_FLOW, Quantity.DIRECTION})

_ARRAY_NAMES = {
    Quantity.AMPLITUDE: "image",
    Quantity.GREY: "image",
    Quantity.UNSTATED: "image",
    Quantity.POWER: "power_doppler",
    Quantity.MAXIMUM: "mip",
    Quantity.DECIBELS: "bmode_db",
    Quantity.DIRECTION: "direction_deg",
}
_DESCRIPTIONS = {
    Quantity.DECIBELS: "a B-mode image in dB. Use the IQ that it was made from",
    Quantity.MASK: "a mask",
}
