"""The stages of the call path, one a file. Each is a function from a route and the next stage to a stage."""
