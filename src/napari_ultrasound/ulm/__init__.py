"""From contrast images to super-resolution maps."""
