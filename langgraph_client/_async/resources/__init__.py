"""One class for each resource of the REST API."""
