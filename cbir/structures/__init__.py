"""Outlines in, the same structures found everywhere else, and their measures out."""
