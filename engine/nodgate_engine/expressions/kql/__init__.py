"""KQL, the language of conditions, evaluated over a context rather than an index."""
