"""`nodgate demo`: the real gateway between the simulators, played from a page or by a script."""
