"""The Points workspace: one table, clustered by several methods side by side."""
