"""The database's tables, connections and migrations."""
