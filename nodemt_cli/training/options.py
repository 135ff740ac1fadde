"""How to train. These need no torch, so that `--help` can show them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import MachineOptions, Options, option

DEFAULT_ARCH, DEFAULT_MAX_TOKENS = "transformer-quick", 1500
# An architecture's own rate is for Muon. These stand in when another optimiser is named without --lr.
DEFAULT_RATES = {"adam": 0.001, "sgd": 0.5}
MAX_FACTOR = 10**12  # products of rates and decay must fit float32
MAX_WEIGHT = 1000


@dataclass(frozen=True)
class RunOptions(Options):
    """Run"""

    data: Path = option(Path("data-bin"), "The folder that preprocess wrote.", positional=True)
    arch: str | None = option(
        None,
        "See 'nodemt archs'. With --help-all, shows its own options too. Default: that of the run or of the "
        f"model to fine-tune, or else {DEFAULT_ARCH}.",
        short="-a",
    )
    save_dir: Path = option(Path("checkpoints"), "The run's folder. A run that is there is resumed.")
    force: bool = option(False, "Start again, in place of the run in --save-dir.")
    seed: int = option(1, "Seed of the weights, the batches and dropout.", minimum=0, maximum=2**32 - 1)
    bf16: bool = option(False, "Compute in bfloat16. On the CPU, only the largest matrix products do.")
    workers: int = option(
        1,
        "One-thread processes that share each batch. Chosen for you where that pays.",
        minimum=1,
        maximum=64,
    )
    compile: bool = option(False, "Compile a Transformer's layers, on a GPU into CUDA graphs.")

    @property
    def how_to_resume(self) -> str:
        return f"The same command{', without --force,' if self.force else ''} resumes."


@dataclass(frozen=True)
class DomainOptions(Options):
    """Fine-tuning and several corpora"""

    finetune_from_model: Path | None = option(
        None, "Start from this checkpoint or run, with its architecture and tokenizers, and train gently."
    )
    mix_data: Path | None = option(None, "That model's old data folder: mix some in, and validate on it too.")
    mix_share: float = option(0.75, "Its share of an epoch's tokens.", minimum=0, maximum=0.99)
    corpus_weights: str | None = option(
        None, "How often an epoch reads each corpus, in the order that preprocess listed them: 1,5."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mix_data and not self.finetune_from_model:
            raise UsageError(
                "--mix-data is for --finetune-from-model. For a new model, join the corpora in preprocess."
            )
        try:
            fit = all(0 <= weight <= MAX_WEIGHT for weight in self.weights)
        except ValueError:
            fit = False
        if not fit:
            raise UsageError(
                f"--corpus-weights must be numbers from 0 to {MAX_WEIGHT}, such as 1,5, not "
                f"{self.corpus_weights!r}."
            )

    @property
    def weights(self) -> list[float]:
        return list(map(float, self.corpus_weights.split(","))) if self.corpus_weights else []


@dataclass(frozen=True)
class LimitOptions(Options):
    """When to stop (with no limit, training ends by itself)"""

    max_minutes: float | None = option(None, "Fit the schedule to this much time.", minimum=0.001)
    max_update: int | None = option(None, "Fit the schedule to this many updates.", minimum=1)
    max_epoch: int | None = option(None, "Fit the schedule to this many epochs.", minimum=1)
    patience: int | None = option(
        None,
        "Stop, or under reload-halve halve the rate, after this many validations without a best.",
        minimum=1,
    )
    max_halvings: int = option(5, "Under reload-halve, stop at this halving.", minimum=1)

    @property
    def has_limit(self) -> bool:
        return bool(self.max_update or self.max_epoch or self.max_minutes)


@dataclass(frozen=True)
class BatchOptions(Options):
    """Batches"""

    max_tokens: int | None = option(None, "Most tokens on either side of a batch.", minimum=1)
    batch_size: int | None = option(
        None, "Most pairs in a batch; given alone, it is the only limit.", minimum=1
    )
    update_freq: int = option(1, "Batches, in each process, whose gradients make one update.", minimum=1)
    augment: bool | None = option(
        None,
        "Vary names, numbers, terms and typing as batches are drawn. Default: on for a new run.",
    )


@dataclass(frozen=True)
class CorpusOptions(Options):
    """What a new model takes from its corpus"""

    own_subwords: bool = option(False, "Given a folder of words, learn joint subwords and train on those.")
    vocab_size: int | None = option(
        None, "How many of those. Default: by the size of the corpus.", minimum=1, maximum=1_000_000
    )
    corpus_init: bool = option(False, "Start the word tables and the output's bias from the corpus's counts.")


@dataclass(frozen=True)
class OptimizerOptions(Options):
    """Optimisation"""

    optimizer: Literal["muon", "adam", "sgd"] = option("muon", "Muon leaves vectors and tables to AdamW.")
    lr: float = option(0.004, "Peak learning rate.", minimum=0, maximum=MAX_FACTOR)
    table_lr_scale: float = option(
        3.0,
        "Under Muon, word tables and the output layer learn this many times faster.",
        minimum=0,
        maximum=MAX_FACTOR,
    )
    momentum: float | None = option(None, "Default: 0.8 for Muon, and 0 for SGD.", minimum=0, maximum=0.999)
    lr_scheduler: Literal["linear", "inverse-sqrt", "reload-halve", "fixed"] = option(
        "linear", "After the warm-up. linear is flat, then falls to zero over the run's last 60%."
    )
    warmup_updates: int = option(50, "Updates over which the rate rises.", minimum=0)
    clip_norm: float = option(1.0, "Largest gradient norm; 0 for none.", minimum=0)
    weight_decay: float = option(0.01, "Weight decay.", minimum=0, maximum=MAX_FACTOR)
    param_init: float | None = option(
        None, "Draw every parameter uniformly from ± this.", minimum=0, maximum=MAX_FACTOR
    )

    def __post_init__(self) -> None:
        if self.momentum is None:
            object.__setattr__(self, "momentum", 0.0 if self.optimizer == "sgd" else 0.8)
        super().__post_init__()


@dataclass(frozen=True)
class LossOptions(Options):
    """Loss"""

    label_smoothing: float = option(0.1, "Label smoothing.", minimum=0, maximum=1)
    teacher_forcing: float = option(
        1.0, "Chance that a pair reads its reference, not its own greedy output.", minimum=0, maximum=1
    )
    loss_scale: Literal["token", "sentence"] = option("token", "What the summed loss is divided by.")
    softmax_sample: int = option(
        0, "Train the softmax on a batch's words and about this many others; 0 for all.", minimum=0
    )
    dropout_ramp: int = option(
        0, "Epochs over which dropout rises from none, as fresh data cannot be overfitted.", minimum=0
    )
    subword_dropout: float = option(
        0.0, "Cut this share of the source's subwords in two, at random.", minimum=0, maximum=1
    )
    consistency: float = option(
        0.0, "Pass each batch twice, and weigh how far the two disagree by this.", minimum=0, maximum=100
    )
    both_directions: float = option(
        0.0, "For this first share of the run, swap the languages in half the batches.", minimum=0, maximum=1
    )


@dataclass(frozen=True)
class RecordOptions(Options):
    """Validation, checkpoints and logs"""

    best_checkpoint_metric: Literal["loss", "bleu", "chrf", "rouge"] = option(
        "loss", "What picks checkpoint_best.pt. BLEU, chrF and ROUGE-1 F are of greedy translations."
    )
    valid_protocol: Literal["standard", "hw5", "fra-eng"] = option("standard", "Their scale, as in score.")
    calibrate_copying: bool = option(
        False, "In checkpoint_best.pt, copy only as readily as the validation pairs do."
    )
    validate_interval_updates: int | None = option(None, "Validate this often, not each epoch.", minimum=1)
    save_interval_updates: int | None = option(None, "Also save this often.", minimum=1)
    save_interval_minutes: float = option(5.0, "Also save this often.", minimum=0)
    keep_last_checkpoints: int = option(0, "Keep this many numbered checkpoints, for average.", minimum=0)
    log_interval: int = option(50, "Updates for each record of train.jsonl.", minimum=1)
    tensorboard_logdir: Path | None = option(None, "Also log to this TensorBoard folder.")


@dataclass(frozen=True)
class TrainOptions(
    MachineOptions,
    RecordOptions,
    LossOptions,
    OptimizerOptions,
    CorpusOptions,
    BatchOptions,
    LimitOptions,
    DomainOptions,
    RunOptions,
):
    """All of the above, which `--help` shows from the last base to the first."""

    @property
    def counts_validations(self) -> bool:
        return bool(self.patience) or self.lr_scheduler == "reload-halve"

    @property
    def is_open_ended(self) -> bool:
        """With no limit, --patience or the halvings end the run. Without those, it plans its own end."""
        return not (self.has_limit or self.counts_validations)
