"""Verasonics Vantage workspaces."""
