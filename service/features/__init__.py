"""From the values that a schema has read to rows of numbers."""
