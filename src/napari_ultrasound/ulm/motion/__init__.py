"""Measuring and correcting tissue motion."""
