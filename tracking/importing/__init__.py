"""Import of other programs' tracks as editable ones."""
