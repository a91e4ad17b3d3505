"""From what users send to rows of numbers."""
