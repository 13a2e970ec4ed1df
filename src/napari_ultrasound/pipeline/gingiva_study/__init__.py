"""A gingiva study: images, outlines and their table."""
