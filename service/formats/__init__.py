"""From bytes to cells as they were written, with every row kept."""
