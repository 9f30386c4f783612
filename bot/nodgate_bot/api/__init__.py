"""The HTTP API, in the shape of Kibana's workflow API."""
