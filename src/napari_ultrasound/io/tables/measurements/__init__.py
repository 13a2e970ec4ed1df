"""Tables of measurements, wide, long or sideways, as readings by method, subject and examiner."""

from .columns import Columns
from .layouts import Measurements, read_measurements

__all__ = ["Columns", "Measurements", "read_measurements"]
