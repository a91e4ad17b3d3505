"""Alembic's entry point. `connection.open_database` supplies the connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
