"""The one call path. `path.py` states its order, and `stages/` has a file for each stage."""
