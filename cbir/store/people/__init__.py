"""Patients, and their pseudonyms."""
