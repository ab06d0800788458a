"""Graph algorithms: adjacency, minimum cuts, shortest paths and Laplacian systems."""
