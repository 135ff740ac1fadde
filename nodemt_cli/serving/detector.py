"""py3langid's language detector, with its tables mapped from temporary files.

They are larger than a small model, and text in a few languages reads only a small part of them.
"""

import lzma
import shutil
import threading
from functools import cache
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZipFile

import numpy as np
from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier

_loading = threading.Lock()


def ranked_languages(text: str) -> list[tuple[str, float]]:
    """Return every language with its probability, likeliest first. The first call loads the detector."""
    with _loading:
        identifier = _identifier()
    return identifier.rank(text)


@cache
def _identifier() -> LanguageIdentifier:
    with lzma.open(MODEL_DIR / MODEL_FILE) as packed, TemporaryFile() as unpacked:
        shutil.copyfileobj(packed, unpacked)
        with ZipFile(unpacked) as archive:
            tables = {name.removesuffix(".npy"): _mapped(archive.open(name)) for name in archive.namelist()}
    # It reads these one item at a time, which a memoryview does faster than an array.
    moves, rows, features = (tables[name].data for name in ("nextmove", "nextmove_row", "out_feat"))
    labels = tables["classes"].tolist()
    return LanguageIdentifier(tables["ptc"], tables["pc"], labels, moves, features, True, tk_row=rows)


def _mapped(stored: IO[bytes]) -> np.ndarray:
    """Copy an array in NumPy's format to a file with no name, and map that."""
    with stored, TemporaryFile() as file:
        np.lib.format.read_magic(stored)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stored)
        shutil.copyfileobj(stored, file)
        return np.asarray(np.memmap(file, dtype, "r", shape=shape, order="F" if is_fortran else "C"))
