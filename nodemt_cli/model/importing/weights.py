"""Converting a pretrained model's sizes and weights to our options and names."""

import re
from typing import Any

import torch
from torch import Tensor, nn

from nodemt_cli.architectures.imported import ImportedOptions
from nodemt_cli.data.vocabulary import BOS
from nodemt_cli.model.importing.hub import Pretrained
from nodemt_cli.model.importing.prompts import Task
from nodemt_cli.model.importing.vocabularies import Side

NEVER = -100.0  # the output's bias for BOS, whose row repeats another token's

_ACTIVATIONS = {"relu": "relu", "swish": "silu", "silu": "silu", "gelu": "gelu", "gelu_new": "gelu-tanh"}
# Replacements in the names of the layers' weights, in order.
_FAIRSEQ_NAMES = {
    r"^model\.": "",
    r"self_attn_layer_norm": "attention.norm",
    r"encoder_attn_layer_norm": "cross.norm",
    r"final_layer_norm": "feed_forward.norm",
    r"self_attn": "attention",
    r"encoder_attn": "cross",
    r"layer_norm": "norm",
    r"q_proj": "queries",
    r"k_proj": "keys",
    r"v_proj": "values",
    r"out_proj": "out",
    r"fc1": "feed_forward.into",
    r"fc2": "feed_forward.out",
}
_T5_NAMES = {
    r"block\.0\.layer\.0\.SelfAttention\.relative_attention_bias": "relative",
    r"\.(SelfAttention|EncDecAttention|DenseReluDense)": "",
    r"(^decoder\.block\.\d+)\.layer\.1": r"\1.cross",
    r"\.layer\.0": ".attention",
    r"\.layer\.[12]": ".feed_forward",
    r"block": "layers",
    r"(final_)?layer_norm": "norm",
    r"\.q\.": ".queries.",
    r"\.k\.": ".keys.",
    r"\.v\.": ".values.",
    r"\.w?o\.": ".out.",
    r"\.wi(_0)?\.": ".into.",
    r"\.wi_1\.": ".gated.",
}
_NOT_COPIED = re.compile(r"embed_tokens|embed_positions|shared|lm_head|final_logits_bias|k_proj\.bias")


def convert_tables(
    pretrained: Pretrained, task: Task, source: Side, target: Side
) -> tuple[ImportedOptions, dict[str, Tensor]]:
    """Return the options, and the weights that have a row for each token, in the order of our ids."""
    model, config = pretrained.load(), pretrained.config
    _check_ties(pretrained, model)
    sources, targets = (side.embed_tokens.weight for side in (model.get_encoder(), model.get_decoder()))
    outputs = model.get_output_embeddings().weight
    sizes = _t5_sizes(config) if pretrained.family == "t5" else _fairseq_sizes(config)
    if sizes["activation_fn"] not in _ACTIVATIONS:
        raise pretrained.unsupported(f"its activation is {sizes['activation_fn']}")
    sizes["activation_fn"] = _ACTIVATIONS[sizes["activation_fn"]]
    options = ImportedOptions(
        **sizes,
        embed_dim=config.d_model,
        share_embeddings=torch.equal(source.ids, target.ids) and torch.equal(sources, targets),
        tie_output=torch.equal(outputs, targets),
        source_prompt=len(task.source_prompt),
        source_prompt_last=task.source_prompt_last,
        target_prompt=len(task.target_prompt),
    )

    def rows(table: Tensor, side: Side) -> Tensor:
        return nn.Parameter(table[side.ids].float())  # as one object, a table stays tied when it is assigned

    target_table = rows(targets, target)
    bias = getattr(model, "final_logits_bias", torch.zeros(len(outputs))).flatten()[target.ids].float()
    bias[BOS] = NEVER
    scale = config.d_model**0.5 if options.scale_embedding else 1
    return options, {
        "source_words.table.weight": target_table if options.share_embeddings else rows(sources, source),
        "target_words.table.weight": target_table,
        "output.weight": target_table if options.tie_output else rows(outputs, target),
        "output.bias": bias,
        "encoder.prompt": scale * sources[task.source_prompt].float(),
        "decoder.prompt": scale * targets[task.target_prompt].float(),
    }


def convert_layers(pretrained: Pretrained) -> dict[str, Tensor]:
    """Return all other weights under our names. Those in float32 are not copied."""
    names = _T5_NAMES if pretrained.family == "t5" else _FAIRSEQ_NAMES
    weights = pretrained.load().state_dict()
    state = {_renamed(name, names): w.float() for name, w in weights.items() if not _NOT_COPIED.search(name)}
    if getattr(pretrained.config, "scale_decoder_outputs", False):
        state["decoder.norm.weight"] = state["decoder.norm.weight"] * pretrained.config.d_model**-0.5
    return state


def _check_ties(pretrained: Pretrained, model: Any) -> None:
    """Refuse tables that differ though the configuration ties them: it is unclear which one is meant."""
    ties = model.get_expanded_tied_weights_keys(all_submodels=True)
    if not getattr(pretrained.config, "scale_decoder_outputs", True):
        del ties["lm_head.weight"]  # transformers calls every T5 tied, but version 1.1 is not
    for name, other in ties.items():
        if not torch.equal(model.get_parameter(name), model.get_parameter(other)):
            raise pretrained.inconsistent(f"its config.json ties {name} to {other}, but they differ")


def _t5_sizes(config: Any) -> dict[str, Any]:
    return {
        "encoder_layers": config.num_layers,
        "decoder_layers": config.num_decoder_layers,
        "ffn_embed_dim": config.d_ff,
        "attention_heads": config.num_heads,
        "head_dim": config.d_kv,
        "activation_fn": config.dense_act_fn,
        "gated": config.is_gated_act,
        "scale_embedding": False,
        "dropout": config.dropout_rate,
    }


def _fairseq_sizes(config: Any) -> dict[str, Any]:
    return {
        "encoder_layers": config.encoder_layers,
        "decoder_layers": config.decoder_layers,
        "ffn_embed_dim": config.encoder_ffn_dim,
        "attention_heads": config.encoder_attention_heads,
        "activation_fn": config.activation_function,
        "scale_embedding": config.scale_embedding,
        "dropout": config.dropout,
    }


def _renamed(name: str, replacements: dict[str, str]) -> str:
    for pattern, replacement in replacements.items():
        name = re.sub(pattern, replacement, name)
    return name
