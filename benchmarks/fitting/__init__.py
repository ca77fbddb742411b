"""Fitting the shipped models, to the same sets and with the same helpers as the benchmarks."""
