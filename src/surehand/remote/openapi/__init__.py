"""OpenAPI documents, and the requests that they describe. Its modules need the `openapi` extra."""
