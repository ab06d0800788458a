"""The "neural" selection backend: masks from SAM 2.1 tiny, with contours from the pixel graph cut."""
