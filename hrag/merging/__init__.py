"""The one merging kernel, for every criterion."""
