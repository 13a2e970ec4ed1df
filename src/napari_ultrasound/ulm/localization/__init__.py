"""Finding the bubbles in each frame."""
