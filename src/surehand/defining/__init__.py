"""Python functions and classes, read as skills."""
