"""Sparse-array periodontal imaging: restoring, outlining and measuring the gingiva."""
