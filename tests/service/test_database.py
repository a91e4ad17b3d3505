from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.database.connection import open_database
from service.database.tables import metadata
from service.settings import Settings


def test_migrations_build_the_tables_that_the_code_uses(tmp_path, database):
    def is_ours(name, kind, parents):
        return kind != "table" or name in metadata.tables

    with open_database(Settings(data_dir=tmp_path, **database)).connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": is_ours})
        assert compare_metadata(context, metadata) == []
