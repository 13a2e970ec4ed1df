"""Scores of a result against a reference."""
