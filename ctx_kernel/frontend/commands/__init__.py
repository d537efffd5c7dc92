"""Read each magic's line into a request to the service."""
