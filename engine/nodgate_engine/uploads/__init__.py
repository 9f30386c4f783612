"""Uploaded files, as rows of chunks in the database, so that every replica and every backup has them."""
