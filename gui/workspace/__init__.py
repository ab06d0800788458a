"""Workspace base classes, and the saving and export services that workspaces share."""
