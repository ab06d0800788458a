"""The Segment mode of the Photo workspace."""
