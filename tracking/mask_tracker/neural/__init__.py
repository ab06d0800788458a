"""The neural backend: SAM 2.1 with memory on keyframes, and optical flow between them."""
