"""What the two mail skills share."""
