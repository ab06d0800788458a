"""Motion measurements from tracked positions."""
