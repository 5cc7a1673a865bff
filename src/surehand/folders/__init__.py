"""Skills that are found in files, folders and packages."""
