"""Finds runs by what they were asked, by whom, who answered, and when."""
