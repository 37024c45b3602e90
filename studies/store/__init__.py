"""The study's DuckDB file. All SQL lives in this package, one module for each group of tables."""

from studies.store.database import Store

__all__ = ["Store"]
