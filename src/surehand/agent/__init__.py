"""A thin agent on Pydantic AI."""
