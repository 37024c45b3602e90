"""DataFrames and Parquet files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graders.errors import listing
from studies.readers import limits
from studies.readers.table import Source, Table, cells


def read_frame(source: Source, frame: pd.DataFrame, format: str = "DataFrame") -> Table:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    places = [f"row {label}" for label in frame.index]
    frame = frame.reset_index(named) if named else frame
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        source.refuse(f"has two columns named {listing(names[names.duplicated()])}. Rename or remove one.")
    columns = {
        name: cells(map(plain, column.astype(object).where(column.notna(), None)))
        for name, (_, column) in zip(names, frame.items(), strict=True)
    }
    return Table(source, format, pd.DataFrame(columns), places)


def read_parquet(source: Source, path: Path) -> Table:
    try:
        with pq.ParquetFile(path) as file:
            size = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
            if size > (limit := limits.unpacked_limit(path.stat().st_size)):
                source.refuse(limits.too_large(limit))
            table = file.read()
        table.validate(full=True)
        frame = table.to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError, UnicodeError, LookupError, TypeError) as error:
        source.refuse(f"is a damaged Parquet file ({str(error)[:100]}). Copy or write it again.")
    return read_frame(source, frame, "Parquet")


def plain(value: Any) -> Any:
    """Python's own types, as JSON would have given them."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, np.ndarray | list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.item() if isinstance(value, np.generic) else value
