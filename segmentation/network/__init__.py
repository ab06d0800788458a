"""The optional neural network, SAM 2.1 tiny: its weights file and the ONNX graphs that are built from it."""
