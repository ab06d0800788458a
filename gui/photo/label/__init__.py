"""The Label mode of the Photo workspace."""
