"""Skills on their way between people and projects: new folders, archives and exports."""
