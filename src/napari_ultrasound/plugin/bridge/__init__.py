"""Between our data and napari layers."""
