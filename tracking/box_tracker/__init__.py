"""Box tracking: one target by its appearance, and look-alikes jointly by their silhouettes."""
