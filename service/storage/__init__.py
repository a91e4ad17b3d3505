"""Stored files, in a folder or a bucket, kept in step with the database."""
