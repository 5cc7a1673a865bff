"""The one place that owns threads, event loops and forks."""
