"""Reading the rows of a Parquet file as records, like those of JSON Lines."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nodemt_cli.core.errors import import_extra
from nodemt_cli.formats.files.archives import bomb_error, explain_errors, file_on_disk, open_file
from nodemt_cli.formats.files.limits import max_expanded
from nodemt_cli.formats.tables.json_lines import Record

_MAGIC = b"PAR1\x15"  # the name, then the first byte of a page's header
_TEXT_OR_ID = re.compile(r"(dictionary<values=)?((large_)?string|u?int)")
_BATCH_ROWS = 64  # small, because every row may repeat one very long value


def is_parquet(path: Path) -> bool:
    if not file_on_disk(path).is_file():  # a pipe would lose what is read here
        return False
    with explain_errors(str(path)), open_file(path) as file:
        return file.read(len(_MAGIC)) == _MAGIC


def parquet_records(path: Path) -> Iterator[Record]:
    """Yield each row with its number, which messages use as its line number."""
    parquet = import_extra("pyarrow.parquet", "parquet")
    with explain_errors(str(path)), open_file(path) as stream:
        file = parquet.ParquetFile(
            stream, page_checksum_verification=True, buffer_size=1 << 20, pre_buffer=False
        )
        allowed = max_expanded(file_on_disk(path).stat().st_size)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size + group.num_rows for group in groups) > allowed:
            raise bomb_error(str(path))
        number, blank = 0, dict.fromkeys(file.schema_arrow.names)
        wanted = [field.name for field in file.schema_arrow if _is_wanted(field)]
        for batch in file.iter_batches(_BATCH_ROWS, columns=wanted, use_threads=False):
            allowed -= batch.nbytes  # the stated sizes count a repeated value once
            if allowed < 0:
                raise bomb_error(str(path))
            for record in batch.to_pylist(maps_as_pydicts="lossy"):
                number += 1
                yield number, blank | {key: _as_in_json(value) for key, value in record.items()}
        if number != file.metadata.num_rows:
            raise EOFError(f"{number:,} of its {file.metadata.num_rows:,} rows can be read")


def _is_wanted(field: Any) -> bool:
    """Return whether a column may hold text or ids. Images, audio and the like are not read."""
    return field.name == "translation" or bool(_TEXT_OR_ID.match(str(field.type)))


def _as_in_json(value: Any) -> Any:
    return str(value) if type(value) is int else value
