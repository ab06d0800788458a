"""Shape and intensity measurements of objects and regions, from the values that the file stores."""
