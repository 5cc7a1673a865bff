"""A multi-tenant order service with surehand added to it. docs/existing-app.md walks through it.

`database`, `payments` and `api` are the application as it was. `tools` and `main` are what was added.
"""
