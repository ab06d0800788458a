"""Reading and writing images, label maps and tables, with atomic writes."""
