"""Learning and applying BPE subwords with sentencepiece."""

import io
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from nodemt_cli.core.errors import UsageError

RESERVED = 4 + 256  # pieces for the specials and the bytes
SPACE = "\u2581"

_LITERAL_SPACE = "\x1a"  # escapes that sign in the input; `tidy` has removed all control characters
_BYTE = re.compile("<0x([0-9A-F]{2})>")
_MAX_ENTRY = 1000  # characters; sentencepiece skips longer entries


def learn(counts: Mapping[str, int], size: int) -> bytes:
    """Learn a model from chunk counts. `size` is an upper limit, and includes the specials and bytes."""
    entries = (
        f"{chunk[start : start + _MAX_ENTRY].replace(SPACE, _LITERAL_SPACE)}\t{count}"
        for chunk, count in sorted(counts.items())
        for start in range(0, len(chunk), _MAX_ENTRY)
    )
    model = io.BytesIO()
    try:
        _sentencepiece().SentencePieceTrainer.train(
            sentence_iterator=entries,
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, RESERVED),  # a smaller size fails without reporting the size needed
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=0.9999,
            normalization_rule_name="identity",
            pad_id=0,
            bos_id=1,
            eos_id=2,
            unk_id=3,
            num_threads=1,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        needed = re.search(r"required_chars\. \d+ vs (\d+)", str(error))
        cause = f"this text's characters alone need {needed[1]}. Raise --vocab-size" if needed else error
        raise UsageError(f"Cannot learn {size} subwords: {cause}.") from error
    return model.getvalue()


def pieces(model: bytes) -> list[str]:
    """Return every piece that `split` can produce."""
    processor = _processor(model)
    ids = range(processor.get_piece_size())
    return [processor.id_to_piece(i) for i in ids if not (processor.is_control(i) or processor.is_unknown(i))]


def pieces_by_score(model: bytes) -> list[str]:
    """Return the pieces with the most frequent first, as far as their scores tell."""
    processor = _processor(model)
    return sorted(pieces(model), key=lambda piece: -processor.get_score(processor.piece_to_id(piece)))


def split(text: str, model: bytes) -> list[str]:
    return list(_processor(model).encode(text.replace(SPACE, _LITERAL_SPACE), out_type=str))


def join(tokens: Sequence[str]) -> str:
    """Join pieces into text, dropping byte pieces that form no valid character."""
    text = "".join(tokens)
    if "<0x" in text:
        text = b"".join(
            bytes.fromhex(byte[1]) if (byte := _BYTE.fullmatch(token)) else token.encode() for token in tokens
        ).decode(errors="ignore")
    return text.replace(SPACE, " ").replace(_LITERAL_SPACE, SPACE)


def continues_word(piece: str) -> bool:
    """Return whether a piece continues the word before it. A byte piece counts as a letter."""
    return piece[0].isalnum() or piece.startswith("<0x")


def may_be_continued(piece: str) -> bool:
    """Return whether the next piece could belong to the same word."""
    return piece[-1].isalnum() or piece == SPACE or piece.startswith("<0x")


@lru_cache(maxsize=8)
def _processor(model: bytes) -> Any:
    return _sentencepiece().SentencePieceProcessor(model_proto=model)


def _sentencepiece() -> Any:
    import sentencepiece

    return sentencepiece
