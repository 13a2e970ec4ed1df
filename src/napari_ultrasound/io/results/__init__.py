"""Saving results safely, with their recipes."""
