"""Export and import of annotations in dataset formats."""
