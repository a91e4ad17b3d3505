"""Keys, their scopes, and who may do what."""
