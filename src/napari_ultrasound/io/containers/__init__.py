"""General file formats that hold arrays: MAT, HDF5 and Zarr."""
