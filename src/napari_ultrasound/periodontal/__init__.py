"""Sparse-array periodontal imaging: outlining and measuring the gingiva."""
