"""Saved projects: overwrite protection, background saving, relocation and format checks."""
