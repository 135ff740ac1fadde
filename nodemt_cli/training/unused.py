"""Which options of training the others leave without effect."""

from nodemt_cli.core.config import Unused
from nodemt_cli.core.options import ModelOptions
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.training.options import TrainOptions

_SHALLOW_FIELDS = ("vanilla", "t-baseline", "t-concat")


def unused_options(training: TrainOptions, model: ModelOptions) -> Unused:
    if training.optimizer != "muon":
        yield ["table_lr_scale"], "is only for --optimizer muon"
    if training.optimizer == "adam":
        yield ["momentum"], "is only for --optimizer muon and sgd"
    if training.lr_scheduler != "reload-halve":
        yield ["max_halvings"], "is only for --lr-scheduler reload-halve"
    else:
        yield ["calibrate_copying"], "is not for reload-halve, which trains on from the best checkpoint"
    if training.lr_scheduler == "linear" and training.patience and not training.has_limit:
        yield ["lr_scheduler"], "linear needs --max-epoch, --max-update or --max-minutes to fall towards"
    if training.best_checkpoint_metric == "loss":
        yield ["valid_protocol"], "is only for --best-checkpoint-metric bleu, chrf and rouge"
    if training.finetune_from_model:
        yield ["param_init", "torch_init", "corpus_init"], "draws weights that --finetune-from-model replaces"
        yield (
            ["own_subwords", "vocab_size"],
            "is for a new model, and --finetune-from-model brings its own subwords",
        )
    elif training.param_init is not None:
        yield ["torch_init"], "draws weights that --param-init replaces"
    if not training.mix_data:
        yield ["mix_share"], "is only for --mix-data"
    if not training.own_subwords:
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
