"""Widgets for periodontal imaging."""
