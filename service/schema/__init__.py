"""What a table's columns hold: inferred once, at training, and then only applied."""
