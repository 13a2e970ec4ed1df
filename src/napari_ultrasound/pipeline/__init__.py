"""Stages chained into whole jobs."""
