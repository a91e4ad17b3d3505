"""What one cell can mean, whichever table it stands in."""
