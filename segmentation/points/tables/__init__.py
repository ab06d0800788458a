"""Tables as users save them: reading, column roles, and writing labels back."""
