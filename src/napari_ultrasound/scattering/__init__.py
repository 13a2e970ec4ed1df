"""The echoes that a grid of scatterers sends to a flat array, and the adjoint, in the wavenumber domain."""
