"""From what a model sent to arguments that fit the schema, or to a refusal that says why not."""
