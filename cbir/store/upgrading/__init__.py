"""The versions of features, and the migration of earlier formats."""
