"""The edges around the engine: chat platforms, the HTTP API, configuration and commands. All private."""
