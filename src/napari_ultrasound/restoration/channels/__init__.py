"""Restoring from channel data, by fitting scatterers to the channels that were measured."""
