"""Widgets for super-resolution."""
