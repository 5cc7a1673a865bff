"""The one call path. `path.py` states its order, and each stage has a file."""
