"""Each folder in schema/ is one named migration. A file's format version is the number that it has had."""

from pathlib import Path

from duckdb import DuckDBPyConnection

MIGRATIONS = sorted(folder for folder in (Path(__file__).parent / "schema").iterdir() if folder.is_dir())


def format_version(connection: DuckDBPyConnection) -> int:
    """0 for a database that is not a study."""
    if not connection.execute("FROM duckdb_tables() WHERE table_name = 'study_migrations'").fetchall():
        return 0
    return len(connection.execute("FROM study_migrations").fetchall())


def migrate(connection: DuckDBPyConnection) -> None:
    """Apply what is missing. The caller's transaction commits the changes together with their record."""
    done = format_version(connection)
    connection.execute("CREATE TABLE IF NOT EXISTS study_migrations (version INTEGER, name VARCHAR)")
    for version, folder in enumerate(MIGRATIONS[done:], start=done + 1):
        for script in sorted(folder.glob("*.sql")):
            connection.execute(script.read_text(encoding="utf-8"))
        connection.execute("INSERT INTO study_migrations VALUES (?, ?)", [version, folder.name])
