"""The parts that widgets are built from."""
