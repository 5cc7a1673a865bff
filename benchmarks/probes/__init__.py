"""Programs that run inside a contender's environment and print their findings, one a line."""
