"""The options of training. This module needs no torch, so that `--help` starts at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import MachineOptions, ModelOptions, Options, option
from nodemt_cli.ode.options import OdeOptions

DEFAULT_ARCH, DEFAULT_MAX_TOKENS = "transformer-quick", 1500
# An architecture's own learning rate is for Muon. These apply when another optimiser is named without --lr.
DEFAULT_RATES = {"adam": 0.001, "sgd": 0.5}
MAX_FACTOR = 10**12  # products of learning rates and weight decay must fit float32
MAX_WEIGHT = 1000
JOINED_SHARE = 0.15
# Two runs that differ only in these are the same experiment.
INCIDENTAL_OPTIONS = {"device", "threads", "workers", "compile", "log_interval"}
INCIDENTAL_OPTIONS |= {"save_interval_updates", "save_interval_minutes", "keep_last_checkpoints"}
_SHALLOW_FIELDS = ("vanilla", "t-baseline", "t-concat")


@dataclass(frozen=True)
class RunOptions(Options):
    """Run"""

    data: tuple[Path, ...] = option(
        (Path("data-bin"),),
        "The folder that preprocess wrote. Several give one model for all their directions.",
        positional=True,
    )
    arch: str | None = option(
        None,
        "See 'nodemt archs'. With --help-all, shows its own options too. Default: that of the run or of the "
        f"model to fine-tune, or else {DEFAULT_ARCH}.",
        short="-a",
    )
    save_dir: Path = option(Path("checkpoints"), "The run's folder. A run that is there is resumed.")
    force: bool = option(False, "Start again, replacing the run in --save-dir.")
    seed: int = option(1, "Seed of the weights, the batches and dropout.", minimum=0, maximum=2**32 - 1)
    bf16: bool = option(False, "Compute in bfloat16. On the CPU, only the largest matrix products do.")
    workers: int = option(
        1,
        "Single-threaded processes that share each batch. Chosen automatically where that is faster.",
        minimum=1,
        maximum=64,
    )
    compile: bool = option(False, "Compile a Transformer's layers, on a GPU into CUDA graphs.")
    job_minutes: float | None = option(
        None, "Save and exit with status 75 within this much time; the same command resumes.", minimum=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.data:
            raise UsageError("Name at least one data folder.")

    def to_dict(self) -> dict[str, Any]:
        """A single data folder is stored as a string, as a config file gives it."""
        return super().to_dict() | ({} if self.data[1:] else {"data": str(self.data[0])})

    @property
    def how_to_resume(self) -> str:
        return f"The same command{', without --force,' if self.force else ''} resumes."


@dataclass(frozen=True)
class DomainOptions(Options):
    """Fine-tuning, transfer and more data"""

    finetune_from_model: Path | None = option(
        None, "Start from this checkpoint or run: fine-tune it, or transfer it to other languages."
    )
    two_way: bool = option(False, "Also train each data folder's reverse direction.")
    monolingual: tuple[Path, ...] = option(
        (),
        "Back-translate this text in a target language, named FILE.LANG, and train on it. May be repeated.",
    )
    mix_data: Path | None = option(
        None, "A fine-tuned model's old data folder, to mix in. Default: found if it is still there."
    )
    mix_share: float = option(
        0.75,
        "The old domain's weight in fine-tuning. Lower it to gain more and forget more.",
        minimum=0,
        maximum=0.99,
    )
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
    def mix_odds(self) -> float:
        """The weight of the old domain, relative to that of the new."""
        return self.mix_share / (1 - self.mix_share)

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
        "Stop, or under reload-halve halve the learning rate, after this many validations without a gain.",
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
        "Augment the batches with other names, numbers and terms, and with typos. Default: on for a new run.",
    )
    join_pairs: float | None = option(
        None,
        f"Share of batches in which --augment joins pairs end to end. Default: {JOINED_SHARE} for a new run.",
        minimum=0,
        maximum=1,
    )


@dataclass(frozen=True)
class CorpusOptions(Options):
    """What a new model takes from its corpus"""

    own_subwords: bool = option(False, "Given a folder of words, learn joint subwords and train on those.")
    vocab_size: int | None = option(
        None, "Number of subwords to learn. Default: by the corpus's size.", minimum=1, maximum=1_000_000
    )
    corpus_init: bool = option(False, "Initialise the embeddings and the output bias from corpus statistics.")


@dataclass(frozen=True)
class OptimizerOptions(Options):
    """Optimisation"""

    optimizer: Literal["muon", "adam", "sgd"] = option("muon", "Muon leaves vectors and embeddings to AdamW.")
    lr: float = option(0.004, "Peak learning rate.", minimum=0, maximum=MAX_FACTOR)
    table_lr_scale: float = option(
        3.0,
        "Under Muon, multiply the learning rate of embeddings and the output layer by this.",
        minimum=0,
        maximum=MAX_FACTOR,
    )
    momentum: float | None = option(None, "Default: 0.8 for Muon, and 0 for SGD.", minimum=0, maximum=0.999)
    lr_scheduler: Literal["linear", "inverse-sqrt", "reload-halve", "fixed"] = option(
        "linear", "After the warm-up. linear is flat, then falls to zero over the run's last 60%."
    )
    warmup_updates: int = option(50, "Updates over which the learning rate rises.", minimum=0)
    clip_norm: float = option(1.0, "Largest gradient norm; 0 for none.", minimum=0)
    weight_decay: float = option(0.01, "Weight decay.", minimum=0, maximum=MAX_FACTOR)
    param_init: float | None = option(
        None, "Initialise every parameter uniformly within ± this.", minimum=0, maximum=MAX_FACTOR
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
    dropout_ramp: int = option(0, "Epochs over which dropout rises from zero to --dropout.", minimum=0)
    consistency: float = option(
        0.0,
        "R-Drop: the weight of the divergence between two passes over each batch.",
        minimum=0,
        maximum=100,
    )


@dataclass(frozen=True)
class RecordOptions(Options):
    """Validation, checkpoints and logs"""

    best_checkpoint_metric: Literal["loss", "bleu", "chrf", "chrf++", "rouge"] = option(
        "loss", "What picks checkpoint_best.pt. All but the loss score greedy translations."
    )
    valid_protocol: Literal["standard", "hw5", "fra-eng"] = option(
        "standard", "The scoring protocol, as in score."
    )
    calibrate_copying: bool = option(
        False, "In checkpoint_best.pt, tune the pointer's bias to copy on the validation pairs."
    )
    validate_interval_updates: int | None = option(None, "Validate this often, not each epoch.", minimum=1)
    save_interval_updates: int | None = option(None, "Also save after this many updates.", minimum=1)
    save_interval_minutes: float = option(5.0, "Also save after this many minutes.", minimum=0)
    keep_last_checkpoints: int = option(0, "Keep this many numbered checkpoints, for average.", minimum=0)
    log_interval: int = option(50, "Updates for each record of train.jsonl.", minimum=1)
    tensorboard_logdir: Path | None = option(None, "Also log for TensorBoard, in a subfolder of this one.")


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
    def reloads_best(self) -> bool:
        return self.lr_scheduler == "reload-halve"

    @property
    def counts_validations(self) -> bool:
        return bool(self.patience) or self.reloads_best

    @property
    def is_open_ended(self) -> bool:
        """Whether the run plans its own end, since no limit, --patience or halving sets one."""
        return not (self.has_limit or self.counts_validations)

    @property
    def may_learn_subwords(self) -> bool:
        """Several folders or directions get joint subwords if theirs differ. Only the data can tell."""
        has_several = self.data[1:] or self.two_way or self.monolingual
        return bool(self.own_subwords or self.finetune_from_model or has_several)


def unused_options(training: TrainOptions, model: ModelOptions) -> Unused:
    """Yield the options that the others leave without effect, with the reason."""
    if training.optimizer != "muon":
        yield ["table_lr_scale"], "is only for --optimizer muon"
    if training.optimizer == "adam":
        yield ["momentum"], "is only for --optimizer muon and sgd"
    if not training.reloads_best:
        yield ["max_halvings"], "is only for --lr-scheduler reload-halve"
    else:
        yield ["calibrate_copying"], "is not for reload-halve, which trains on from the best checkpoint"
    if training.lr_scheduler == "linear" and training.patience and not training.has_limit:
        yield ["lr_scheduler"], "linear needs --max-epoch, --max-update or --max-minutes to fall towards"
    if training.best_checkpoint_metric == "loss":
        yield ["valid_protocol"], "is only for --best-checkpoint-metric bleu, chrf, chrf++ and rouge"
    if training.finetune_from_model:
        yield ["param_init", "torch_init", "corpus_init"], "draws weights that --finetune-from-model replaces"
        yield ["own_subwords"], "is for a new model, and --finetune-from-model brings its own subwords"
    elif training.param_init is not None:
        yield ["torch_init"], "draws weights that --param-init replaces"
    if not training.finetune_from_model:
        yield ["mix_share"], "is only for --finetune-from-model"
    if training.augment is False:
        yield ["join_pairs"], "is only for --augment"
    if not training.may_learn_subwords:
        yield ["vocab_size"], "is only for --own-subwords"
    if training.dropout_ramp and not any(value for name, value in vars(model).items() if "dropout" in name):
        yield ["dropout_ramp"], "needs a --dropout above 0"

    encoder = getattr(model, "word_encoder", "ode")
    if encoder == "table":
        yield ["char_embed_dim"], f"is for character models, and '{training.arch}' reads whole tokens"
    else:
        yield ["ngrams"], "is only for --word-encoder table"
    if encoder != "ode":
        names = sorted(OdeOptions.names() - ModelOptions.names())
        yield names, f"is for ODE word encoders, and '{training.arch}' has none"
    elif isinstance(model, OdeOptions):
        yield from _unused_ode_options(model)


def _unused_ode_options(model: OdeOptions) -> Unused:
    if model.adaptive:
        yield ["ode_steps"], f"is for fixed-step solvers, and {model.ode_solver} adapts"
    else:
        reason = f"is for adaptive solvers, and {model.ode_solver} takes fixed steps"
        yield ["ode_rtol", "ode_atol", "ode_max_steps"], reason
    if model.ode_field in _SHALLOW_FIELDS:
        yield ["ode_depth", "ode_depth_schedule"], "is only for --ode-field deep"
    elif model.ode_field == "deep" and model.ode_depth == 1:
        yield ["ode_depth_schedule"], "needs an --ode-depth above 1"
