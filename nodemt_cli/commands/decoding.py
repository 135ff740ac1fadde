"""What the commands that translate share: loading the models, and the three output formats of lines."""

import json
import logging
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import MachineOptions, Options, option
from nodemt_cli.core.user_dir import import_user_dir
from nodemt_cli.runs.folder import find_checkpoint
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Translation

if TYPE_CHECKING:
    from nodemt_cli.decoding.batched_backend import BatchedBackend
    from nodemt_cli.translation.translator import Translator

logger = logging.getLogger(__name__)

DEFAULT_PATH = "checkpoints/checkpoint_best.pt"
PATH_HELP = "A checkpoint, a run's folder or an ONNX export; A.pt:B.pt is an ensemble."
REPORTED_LINES = 20


def checkpoints_in(path: str) -> list[Path]:
    names = path.split(os.pathsep)
    if not os.path.lexists(names[0]) and os.path.lexists(path):  # a name with a colon in it
        names = [path]
    return [find_checkpoint(Path(name)) for name in names]


@dataclass(frozen=True)
class DecodingOptions(Options):
    """Models, input and output"""

    path: str = option(DEFAULT_PATH, PATH_HELP)
    format: Literal["text", "jsonl", "fairseq"] | None = option(
        None, "Default: text, or jsonl where there are scores or alignments to give."
    )
    encoding: str | None = option(None, "The input's encoding, if it is not UTF-8 or UTF-16.")

    @property
    def checkpoints(self) -> list[Path]:
        return checkpoints_in(self.path)

    def chosen_format(self, search: TranslationOptions, scoring: bool = False) -> str:
        detailed = search.print_alignment or scoring
        if detailed and self.format == "text":
            raise UsageError("--format text cannot show scores or alignments. Use jsonl or fairseq.")
        return self.format or ("jsonl" if detailed else "text")

    def unused(self, search: TranslationOptions, scoring: bool = False) -> Unused:
        yield from search.unused(scoring)
        if search.width == 1 and self.chosen_format(search, scoring) == "text":
            yield ["lenpen"], "ranks several hypotheses, and there is only one"
        greedy = search.beam == 1 and not search.sampling and len(self.checkpoints) == 1
        if greedy and self.chosen_format(search, scoring) == "text":
            yield ["temperature"], "does not change which word is the likeliest"


def unused_for_text(search: TranslationOptions) -> Unused:
    """Yield the options that have no effect in a command that gives only text."""
    yield from search.unused()
    yield ["nbest", "print_alignment"], "is for generate and interactive"


def load_backend(path: str, search: TranslationOptions, machine: MachineOptions) -> "BatchedBackend":
    from nodemt_cli.decoding.loading import load_backends

    import_user_dir(machine.user_dir)
    return load_backends(checkpoints_in(path), machine.device, machine.threads, own_process=True)(search)


def load_translator(path: str, search: TranslationOptions, machine: MachineOptions) -> "Translator":
    from nodemt_cli.translation.translator import Translator

    return Translator(load_backend(path, search, machine), search)


def reporting_problems(
    translations: Iterable[Translation], limit: int | None = REPORTED_LINES, first: int = 0
) -> Iterator[Translation]:
    """Yield the translations of the lines from `first` on, and warn of the first `limit` with problems."""
    count = 0
    for number, translation in enumerate(translations, first + 1):
        count += bool(translation.problems)
        if translation.problems and (limit is None or count <= limit):
            logger.warning("Line %d: %s", number, "; ".join(translation.problems))
        yield translation
    if limit is not None and count > limit:
        logger.warning("%s more lines have problems. --format jsonl lists them all.", f"{count - limit:,}")


def render(number: int, translation: Translation, format: str, nbest: int) -> str:
    """Return the output for one input line, with line ends."""
    if format == "text":  # always nbest lines, so that scripts can count
        texts = [hypothesis.text for hypothesis in translation.hypotheses]
        lines = texts + [""] * (nbest - len(texts))
    else:
        lines = (
            [_as_json(number, translation)] if format == "jsonl" else list(_as_fairseq(number, translation))
        )
    return "".join(f"{line}\n" for line in lines)


def _as_json(number: int, translation: Translation) -> str:
    hypotheses = [
        {key: value for key, value in vars(hypothesis).items() if value is not None}
        for hypothesis in translation.hypotheses
    ]
    record = {"id": number, "source": translation.source, "source_tokens": translation.source_tokens}
    reference = {} if translation.reference is None else {"reference": translation.reference}
    best = {"text": translation.text, "score": translation.score, "problems": translation.problems}
    best |= {"confidence": round(translation.confidence, 4), "origin": translation.origin}
    return json.dumps(record | reference | best | {"hypotheses": hypotheses}, ensure_ascii=False)


def _as_fairseq(number: int, translation: Translation) -> Iterator[str]:
    """Yield fairseq's lines, whose scores are in base 2."""
    yield f"S-{number}\t{' '.join(translation.source_tokens)}"
    if translation.reference is not None:
        yield f"T-{number}\t{' '.join(translation.reference.split())}"
    for hypothesis in translation.hypotheses:
        score = hypothesis.score / math.log(2)
        yield f"H-{number}\t{score:.4f}\t{' '.join(hypothesis.tokens)}"
        yield f"D-{number}\t{score:.4f}\t{hypothesis.text}"
        yield f"P-{number}\t{' '.join(f'{nats / math.log(2):.4f}' for nats in hypothesis.token_scores)}"
        if hypothesis.alignment is not None:
            links = (f"{source}-{target}" for target, source in enumerate(hypothesis.alignment))
            yield f"A-{number}\t{' '.join(links)}"
