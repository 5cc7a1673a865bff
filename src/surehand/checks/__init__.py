"""Skills, tested like code: lint, evals and a pytest plugin."""
