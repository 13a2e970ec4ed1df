"""Where things are: grids, probes, transmits and the imaged region."""
