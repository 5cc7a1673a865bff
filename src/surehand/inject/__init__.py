"""What `Inject` supplies to a handler: resources and settings."""
