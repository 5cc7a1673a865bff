"""Skills made of skills, as a graph of steps."""
