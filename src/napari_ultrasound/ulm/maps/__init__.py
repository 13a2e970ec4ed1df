"""Maps of bubbles and flow, and their quality."""
