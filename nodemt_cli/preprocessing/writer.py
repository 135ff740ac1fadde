"""Writing the files of a data folder, which data/corpus.py reads."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from nodemt_cli.core.files import checksum, write_json
from nodemt_cli.core.folders import DATA
from nodemt_cli.data.corpus import CORPORA, ID_TYPE, MANIFEST, OFFSET_TYPE, fingerprint_of
from nodemt_cli.data.language import Language
from nodemt_cli.data.migrations import header
from nodemt_cli.data.vocabulary import SPECIALS
from nodemt_cli.preprocessing.dictionaries import by_frequency
from nodemt_cli.preprocessing.sources import Source
from nodemt_cli.preprocessing.spool import Rows, Spool, TokenizedSide


def write_side(
    folder: Path, side: TokenizedSide, language: Language, counts: Counter[str], splits: Mapping[str, Rows]
) -> None:
    """Write one language's dictionary, rare words, token ids and held-out text."""
    code, words = language.code, language.words
    used = side.counts(np.sort(np.concatenate(list(splits.values()))))
    rare = by_frequency((token for token in used if token not in words), counts)
    write_lines(folder / f"dict.{code}.txt", (f"{token} {counts[token]}" for token in words.ordinary))
    write_lines(folder / f"rare.{code}.txt", rare)

    ids = {token: id_ for id_, token in enumerate([*words.ordinary, *rare], len(SPECIALS))}
    renumber = np.array([ids.get(token, -1) for token in side.types], ID_TYPE)  # -1: only in dropped pairs
    for split, rows in splits.items():
        stem = folder / f"{split}.{code}"
        with Path(f"{stem}.ids").open("wb") as ids_file, Path(f"{stem}.offsets").open("wb") as offsets_file:
            offsets_file.write(bytes(OFFSET_TYPE.itemsize))
            written = 0
            for block in side.blocks(rows):
                ids_file.write(renumber[block.ids].tobytes())
                offsets_file.write((written + block.offsets[1:]).astype(OFFSET_TYPE).tobytes())
                written += len(block.ids)
        if split != "train":
            with Path(f"{stem}.txt").open("wb") as raw_file:
                raw_file.writelines(side.side.raw(rows))


def write_corpora(folder: Path, spool: Spool, train: Rows) -> list[Source]:
    """Write each corpus's number of training pairs, and return the corpora. Their pairs are in this order."""
    corpora = spool.corpora(train)
    write_lines(folder / CORPORA, (f"{pairs} {source.label}" for source, pairs in corpora))
    return [source for source, _ in corpora]


def write_manifest(
    folder: Path, languages: Sequence[Language], splits: list[str], corpora: Sequence[Source], origin: str
) -> str:
    """Write the manifest, and return the folder's fingerprint."""
    content = {
        "lexicons": [number for number, source in enumerate(corpora) if source.lexicon],
        "source": languages[0].to_dict(),
        "target": languages[1].to_dict(),
        "splits": splits,
    }
    model_input = [f"rare.{language.code}.txt" for language in languages]
    model_input += sorted(path.name for path in folder.iterdir() if path.suffix in (".ids", ".offsets"))
    raw = sorted(path.name for split in splits for path in folder.glob(f"{split}.*.txt"))
    checksums = {name: checksum(folder / name) for name in [*model_input, *raw, CORPORA]}
    fingerprint = fingerprint_of({**content, "checksums": checksums})
    inputs = [[checksum(path) for path in source.files if path.is_file()] for source in corpora]
    provenance = {"fingerprint": fingerprint, "origin": origin, "checksums": checksums, "inputs": inputs}
    write_json(folder / MANIFEST, header(DATA.format) | provenance | content)
    return fingerprint


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)
