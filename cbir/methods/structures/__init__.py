"""The search by what was measured: the size, shape and grey of the structures that two images share."""
