"""From the data folders that a run names to the one corpus that it trains on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import MultilingualCorpus, direction_of, joined, reversed_corpus
from nodemt_cli.text.languages import Direction, bcp47
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.setup import monolingual
from nodemt_cli.training.setup.held_out import without_held_out

TEXT_FLAGS = {"tokenizer": "--tokenizer", "normalization": "--normalize", "lowercase": "--lowercase"}


@dataclass(frozen=True)
class RunData:
    """A corpus for each folder and direction, still in its folder's tokens, and any monolingual text."""

    corpora: list[Corpus]
    offered: list[Direction]  # what the model will translate; any other direction only back-translates
    monolingual: dict[str, list[str]]

    @property
    def directions(self) -> list[Direction]:
        return list(dict.fromkeys(map(direction_of, self.corpora)))

    def joined(self, corpora: Sequence[Corpus]) -> Corpus:
        """Join `self.corpora`, given in the model's tokens."""
        by_direction = {
            direction: joined(
                [
                    new
                    for old, new in zip(self.corpora, corpora, strict=True)
                    if direction_of(old) == direction
                ]
            )
            for direction in self.directions
        }
        offered = [by_direction.pop(direction) for direction in self.offered]
        if len(self.directions) == 1:
            return offered[0]
        corpus = MultilingualCorpus(offered, list(by_direction.values()), self.monolingual)
        if self.monolingual:
            corpus.fingerprint += f";{monolingual.fingerprint(self.monolingual)}"
        return corpus


def open_data(options: TrainOptions) -> RunData:
    """Open a run's data, and refuse folders that do not go together."""
    folders = list(map(Corpus, options.data))
    _check_splits(folders, options)
    for first, second in combinations(folders, 2):
        _check_compatible(first, second)
    if folders[1:] or options.two_way or options.monolingual:
        folders = [without_held_out(one, [f for f in folders if f is not one]) for one in folders]
    reverses = list(map(reversed_corpus, folders))
    corpora = [*folders, *reverses] if options.two_way else folders
    offered = list(dict.fromkeys(map(direction_of, corpora)))

    texts = monolingual.read_monolingual(options.monolingual, corpora) if options.monolingual else {}
    needed = [one for one in reverses if one.source.code in texts and direction_of(one) not in offered]
    return RunData([*corpora, *needed], offered, texts)


def _check_splits(folders: Sequence[Corpus], options: TrainOptions) -> None:
    for folder in folders:
        if "train" not in folder.splits:
            raise UsageError(
                f"{folder.path} has no training pairs. Run preprocess with --trainpref or --corpus."
            )
    metric = options.best_checkpoint_metric
    needs = {
        "--patience": options.patience,
        "--lr-scheduler reload-halve": options.reloads_best,
        f"--best-checkpoint-metric {metric}": metric != "loss",
    }
    validates = any("valid" in folder.splits for folder in folders)
    if not validates and (flags := [flag for flag, given in needs.items() if given]):
        raise UsageError(
            f"{flags[0]} needs a validation split, and {folders[0].path} has none. "
            "Run preprocess with --validpref or --valid-size."
        )


def _check_compatible(first: Corpus, second: Corpus) -> None:
    if first.fingerprint == second.fingerprint:
        raise UsageError(
            f"{first.path} and {second.path} hold the same data. Leave one out; --corpus-weights repeats one."
        )
    for name, flag in TEXT_FLAGS.items():
        ours, theirs = (getattr(folder.source.pipeline, name) for folder in (first, second))
        if ours != theirs:
            values = "only one has it" if name == "lowercase" else f"{ours} and {theirs}"
            raise UsageError(
                f"{first.path} and {second.path} differ in {flag} ({values}), and one model has one "
                "tokenizer. Run preprocess again with the same settings for both."
            )
    for ours in (first.source.code, first.target.code):
        for theirs in (second.source.code, second.target.code):
            if ours != theirs and bcp47(ours).casefold() == bcp47(theirs).casefold():
                raise UsageError(
                    f"{first.path} calls a language {ours}, and {second.path} calls it {theirs}. Run "
                    "preprocess again with one code for it."
                )
