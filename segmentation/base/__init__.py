"""What every part shares: errors, compiled kernels, threads and safe writes."""
