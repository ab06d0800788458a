"""The objects, classes and prompts of images, with undo, and the files in which they are saved."""
