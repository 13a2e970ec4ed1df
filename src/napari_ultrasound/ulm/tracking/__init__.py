"""Linking bubbles from frame to frame."""
