"""Finding the few skills that fit a request."""
