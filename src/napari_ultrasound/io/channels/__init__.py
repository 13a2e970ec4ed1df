"""Readers of channel data, one for each format."""
