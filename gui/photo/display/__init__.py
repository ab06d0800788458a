"""The choice of channels, brightness and contrast."""
