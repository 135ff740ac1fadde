"""A pretrained model's sizes and weights, under our names."""

import re
from typing import Any

import torch
from torch import Tensor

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


def converted(
    pretrained: Pretrained, task: Task, source: Side, target: Side
) -> tuple[ImportedOptions, dict[str, Tensor]]:
    model, config, is_t5 = pretrained.model, pretrained.config, pretrained.family == "t5"
    sources, targets = (side.embed_tokens.weight for side in (model.get_encoder(), model.get_decoder()))
    outputs = model.get_output_embeddings().weight
    if source.ids.max() >= len(sources) or target.ids.max() >= len(targets):
        raise pretrained.unusual("its tokenizer has more tokens than its embeddings")
    sizes = _t5_sizes(config) if is_t5 else _fairseq_sizes(config)
    if sizes["activation_fn"] not in _ACTIVATIONS:
        raise pretrained.unusual(f"its activation is {sizes['activation_fn']}")
    sizes["activation_fn"] = _ACTIVATIONS[sizes["activation_fn"]]
    options = ImportedOptions(
        **sizes,
        embed_dim=config.d_model,
        share_embeddings=torch.equal(sources, targets),
        tie_output=torch.equal(outputs, targets),
        source_prompt=len(task.source_prompt),
        target_prompt=len(task.target_prompt),
    )

    names = _T5_NAMES if is_t5 else _FAIRSEQ_NAMES
    state = {
        _renamed(name, names): w for name, w in model.state_dict().items() if not _NOT_COPIED.search(name)
    }
    if is_t5 and getattr(config, "scale_decoder_outputs", config.tie_word_embeddings):
        state["decoder.norm.weight"] = state["decoder.norm.weight"] * config.d_model**-0.5
    bias = getattr(model, "final_logits_bias", torch.zeros(len(outputs))).flatten()[target.ids]
    bias[BOS] = NEVER
    scale = config.d_model**0.5 if options.scale_embedding else 1
    return options, state | {
        "source_words.table.weight": sources[source.ids],
        "target_words.table.weight": targets[target.ids],
        "output.weight": outputs[target.ids],
        "output.bias": bias,
        "encoder.prompt": scale * sources[task.source_prompt],
        "decoder.prompt": scale * targets[task.target_prompt],
    }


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
