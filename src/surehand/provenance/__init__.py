"""Where the values in a conversation came from, so that planted instructions cannot choose where a write goes."""
