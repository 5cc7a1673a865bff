"""Skills made of skills: their steps in the ledger, and graphs of steps from a file."""
