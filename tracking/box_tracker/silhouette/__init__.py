"""Joint tracking of look-alikes that stand out from the background, by their silhouettes."""
