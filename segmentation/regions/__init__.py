"""From basins of attraction to regions, and from regions to a hierarchy."""
