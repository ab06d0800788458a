"""The Photo workspace."""
