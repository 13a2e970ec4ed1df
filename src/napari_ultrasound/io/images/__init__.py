"""Readers and writers of images, one for each format."""
