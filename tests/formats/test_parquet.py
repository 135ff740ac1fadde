import datetime
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import read

from nodemt_cli.core.errors import InputError

pytestmark = pytest.mark.usefixtures("nodemt")  # for its working folder


def parquet(columns, **options):
    pq.write_table(pa.table(columns), saved := io.BytesIO(), **options)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"id": [1], "translation": [{"es": "Té", "fr": "Thé", "en": "Tea"}]}, []),
        ({"translation": [{"language": ["es", "en"], "translation": ["Té", "Tea"]}]}, []),
        ({"translation": pa.array([[("es", "Té"), ("en", "Tea")]], pa.map_(pa.string(), pa.string()))}, []),
        ({"Spanish": pa.array(["Té"]).dictionary_encode(), "eng": pa.array(["Tea"], pa.large_string())}, []),
        ({"day": [datetime.date.min], "audio": [b"\xff"], "a": ["Tea"], "b": ["Té"]}, ["-", "-", "en", "es"]),
    ],
)
def test_layouts(columns, names):
    assert read(parquet(columns), columns=names) == [("Tea", "Té")]


def test_nulls_are_empty():
    assert read(parquet({"translation": [{"en": "Tea", "es": None}, None]})) == [("Tea", ""), "empty"]


def test_a_file_that_expands_beyond_reason_is_refused():
    repeated = pa.DictionaryArray.from_arrays([0] * 5000, ["a " * 20_000])
    with pytest.raises(InputError, match="expands"):
        read(parquet({"en": repeated, "es": repeated}, store_schema=False))
