"""DICOM stills, cines and series."""
