"""A ULM study: many blocks, from their files to one set of maps."""
