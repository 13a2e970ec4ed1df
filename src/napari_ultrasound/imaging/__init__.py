"""Steps on beamformed images: calibration, B-mode, pulse modes and video."""
