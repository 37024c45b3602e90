"""Removing, undoing, merging and sharing cover every table, because each is declared."""

import re
from pathlib import Path

import studies.store
from studies.store.catalogue import TABLES
from studies.store.history import columns_of

# The tables that record what happened to the others.
BOOKKEEPING = ("study_migrations", "steps", "step_spans", "overwritten")
ADVICE = "Declare it in TABLES in studies/store/catalogue.py; the docstring of Table says how."


def test_every_table_and_column_is_declared(store):
    with store.reading():
        stored = store.rows("SELECT table_name FROM duckdb_tables() WHERE database_name = 'study'")
        for (name,) in stored:
            if name not in BOOKKEEPING:
                assert name in TABLES, f"The table {name} is not declared. {ADVICE}"
                columns = columns_of(store, name)
                assert "seq" in columns, f"Give {name} a column seq BIGINT DEFAULT nextval('row_order')."
                assert sorted(columns) == sorted(TABLES[name].columns), f"A column of {name}: {ADVICE}"
                assert set((TABLES[name].key or "").split()) <= set(columns)
    assert set(TABLES) <= {name for (name,) in stored}


def test_no_row_is_overwritten_or_deleted_behind_the_history():
    statement = re.compile(rf"(UPDATE|DELETE FROM) ({'|'.join(TABLES)})\b")
    for module in Path(studies.store.__file__).parent.rglob("*.py"):
        assert not statement.search(module.read_text(encoding="utf-8")), (
            f"{module.name} changes rows in a way that undo cannot take back. "
            "Use history.update or history.delete."
        )
