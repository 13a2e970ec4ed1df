"""Readers and writers of tables and outlines."""
