"""The options of `nodemt preprocess`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nodemt_cli.core.options import Options, option

VOCAB_SIZE, THRESHOLD, MAX_WORDS = 8000, 2, 50000


@dataclass(frozen=True)
class InputOptions(Options):
    """Input"""

    source_lang: str | None = option(None, "Language to translate from.", short="-s")
    target_lang: str | None = option(None, "Language to translate into.", short="-t")
    trainpref: tuple[str, ...] = option((), "Training files, without their .LANG. Repeat it to join corpora.")
    validpref: str | None = option(None, "Validation files, without their .LANG.")
    testpref: str | None = option(None, "Test files, without their .LANG.")
    corpus: tuple[Path, ...] = option(
        (),
        "A folder of corpora, or a TSV, CSV, xlsx, JSON Lines, Parquet, TMX, XLIFF, PO or WMT XML file. "
        "Repeat it to join corpora.",
    )
    lexicon: tuple[Path, ...] = option(
        (), "A bilingual word list, whose entries are learned and never held out. Repeat it for more."
    )
    valid_corpus: Path | None = option(None, "A file with both languages, for validation.")
    test_corpus: Path | None = option(None, "A file with both languages, for testing.")
    columns: str | None = option(
        None, "A table's languages in column order, such as en,fr; - skips a column."
    )
    delimiter: str | None = option(None, "A table's separator, such as ';' or tab. Default: detected.")
    encoding: str | None = option(None, "The files' encoding. Default: detected.")
    skip_checks: bool = option(False, "Accept a corpus that looks swapped, hard-wrapped or misaligned.")


@dataclass(frozen=True)
class TextOptions(Options):
    """Text"""

    tokenizer: Literal["moses", "space", "sentencepiece"] | None = option(
        None, "How to split text into tokens. Default: moses, or sentencepiece for a script without spaces."
    )
    vocab_size: int | None = option(
        None, f"Subwords that sentencepiece learns. Default: {VOCAB_SIZE}.", minimum=1, maximum=1_000_000
    )
    normalize: Literal["unicode", "ascii", "drop-non-ascii", "none"] = option(
        "unicode", "unicode is NFC; ascii keeps only unaccented letters and . ! ?"
    )
    lowercase: bool = option(False, "Lower-case all text.")
    symbols: str | None = option(None, 'Tags that stay whole and unchanged: "<bt>,<2de>".')
    like: Path | None = option(None, "Take the tokenizers and vocabularies of this checkpoint or run.")

    @property
    def symbol_list(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.symbols or "").replace(",", " ").split()))


@dataclass(frozen=True)
class FilterOptions(Options):
    """Filters, for training pairs"""

    clean: bool = option(
        False, "Fix mojibake, and drop copies, junk, other languages, near-duplicates and misaligned pairs."
    )
    min_len: int = option(1, "Drop pairs in which a side has fewer tokens.", minimum=0)
    max_len: int = option(250, "Drop pairs in which a side has more tokens.", minimum=1)
    max_ratio: float = option(9.0, "Drop pairs whose ratio of lengths is above this.", minimum=1)
    target_prefixes: str | None = option(
        None, 'Keep only targets that start with one of these: "i am,he is".'
    )
    dedupe: bool = option(False, "Drop duplicate pairs.")
    drop_overlap: bool = option(False, "Drop pairs whose source or target is also held out.")


@dataclass(frozen=True)
class SplitOptions(Options):
    """Splits"""

    valid_size: float | None = option(
        None,
        "Pairs to hold out for validation: a count, a fraction, or 0. "
        "Default: 5%, at most 2,000, if no held-out file is given.",
        minimum=0,
    )
    test_size: float | None = option(None, "Pairs to hold out for testing, as for --valid-size.", minimum=0)
    split: Literal["grouped", "random"] = option(
        "grouped", "grouped keeps pairs that share a source or a target in one split."
    )
    seed: int = option(1, "Seed for choosing the held-out pairs.", minimum=0)


@dataclass(frozen=True)
class VocabularyOptions(Options):
    """Vocabulary"""

    thresholdsrc: int | None = option(
        None, f"Keep source words seen at least this often. Default: {THRESHOLD}.", minimum=0
    )
    thresholdtgt: int | None = option(None, "The same for target words.", minimum=0)
    nwordssrc: int | None = option(
        None, f"Keep at most this many source words; -1 keeps all. Default: {MAX_WORDS}.", minimum=-1
    )
    nwordstgt: int | None = option(None, "The same for target words.", minimum=-1)
    srcdict: Path | None = option(None, "Reuse this source dictionary.")
    tgtdict: Path | None = option(None, "Reuse this target dictionary.")
    joined_dictionary: bool = option(False, "One vocabulary for both languages.")
    vocab_before_split: bool = option(False, "Count words before pairs are held out.")

    def limits(self) -> list[tuple[int, int]]:
        """Return each side's count threshold and size limit. A joined dictionary uses the source's."""
        source, target = (self.thresholdsrc, self.nwordssrc), (self.thresholdtgt, self.nwordstgt)
        return [
            (THRESHOLD if threshold is None else threshold, MAX_WORDS if size is None else size)
            for threshold, size in (source, source if self.joined_dictionary else target)
        ]


@dataclass(frozen=True)
class OutputOptions(Options):
    """Output"""

    destdir: Path = option(Path("data-bin"), "Folder to write.")
    write_text: Path | None = option(None, "Also write each split's pairs into this folder, as SPLIT.LANG.")
    force: bool = option(False, "Replace other data or text, or write into a folder with other files.")
    workers: int = option(1, "Tokenise in up to this many processes.", minimum=1)
    json: bool = option(False, "Print the report as JSON.")


GROUPS = (InputOptions, TextOptions, FilterOptions, SplitOptions, VocabularyOptions, OutputOptions)


@dataclass(frozen=True)
class Recipe:
    """All the options that decide what a data folder holds."""

    inputs: InputOptions
    text: TextOptions
    filters: FilterOptions
    splits: SplitOptions
    vocabulary: VocabularyOptions
