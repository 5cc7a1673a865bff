"""Finding secrets, and removing them from whatever leaves the process."""
