"""Removing the tissue from a recording."""
