"""One view of a JSON Schema: its canonical form, its validator and its shape."""
