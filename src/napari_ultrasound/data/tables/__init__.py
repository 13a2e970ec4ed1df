"""Localizations, tracks and outlines, as DataFrames."""
