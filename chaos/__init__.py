"""The crash campaign. docs/measurements.md has the method."""
