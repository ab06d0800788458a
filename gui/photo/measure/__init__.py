"""The Measure mode of the Photo workspace: scale, counts and the results table."""
