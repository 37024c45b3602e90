"""DataFrames and Parquet files."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graders.errors import listing
from studies.cells import plain, with_none
from studies.readers import limits
from studies.readers.table import Source, Table, cells

_BYTES_A_CELL = 4
_ROWS_AT_ONCE = 256
# The last four come from a damaged note of pandas' in the file's footer.
_DAMAGE = (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError)


def read_frame(source: Source, frame: pd.DataFrame, format: str = "DataFrame") -> Table:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    places = [f"row {label}" for label in frame.index]
    frame = frame.reset_index(named) if named else frame
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        source.refuse(f"has two columns named {listing(names[names.duplicated()])}. Rename or remove one.")
    columns = {
        name: cells(map(plain, with_none(column)))
        for name, (_, column) in zip(names, frame.items(), strict=True)
    }
    return Table(source, format, pd.DataFrame(columns), places)


def read_parquet(source: Source, path: Path) -> Table:
    limit = limits.unpacked_limit(path.stat().st_size)
    try:
        table = _within(path, limit)
        frame = None if table is None else table.to_pandas(integer_object_nulls=True)
    except _DAMAGE as error:
        source.refuse_damaged("Parquet file", error, "Copy or write it again.")
    if frame is None:
        source.refuse(limits.too_large(limit))
    return read_frame(source, frame, "Parquet")


def _within(path: Path, limit: int) -> pa.Table | None:
    """Repeated values are stored once, so the size that a file states is only the least it can have."""
    with pq.ParquetFile(path) as file:
        stated = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
        if max(stated, _BYTES_A_CELL * file.metadata.num_rows * file.metadata.num_columns) > limit:
            return None
        batches, size = [], 0
        for batch in file.iter_batches(_ROWS_AT_ONCE):
            batch.validate(full=True)
            batches.append(batch)
            if (size := size + batch.nbytes) > limit:
                return None
        return pa.Table.from_batches(batches, file.schema_arrow)
