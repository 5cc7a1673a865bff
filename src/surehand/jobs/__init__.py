"""Jobs: calls that outlast the process that asked for them."""
