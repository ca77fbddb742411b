"""Queries, candidates and hits: whatever no method should write again."""
