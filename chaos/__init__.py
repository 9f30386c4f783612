"""The crash campaign. docs/chaos.md has the method."""
