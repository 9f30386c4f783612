"""The operator queue: what a case shows, who hears of it, and its commands."""
