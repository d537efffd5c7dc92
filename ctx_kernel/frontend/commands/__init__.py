"""Each magic's line, read into what the service is asked to do."""
