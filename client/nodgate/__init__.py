"""What callers of a nodgate gateway import."""
