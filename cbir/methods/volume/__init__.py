"""The default search for a whole volume: its slices, laid in order along those of another."""
