"""Seeded physical simulation."""
