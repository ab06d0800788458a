"""The writers of the dataset formats."""
