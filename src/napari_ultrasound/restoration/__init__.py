"""Restoring the images of sparse arrays."""
