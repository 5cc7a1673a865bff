"""A set of skills as the tools of an agent framework: one module a framework."""
