"""OURS THEIRS OUTPUT: put our Transformer's weights into a fairseq checkpoint of the same shape.

All toolkits then run one and the same function, and write translations of the same length.
"""

import math
import sys

import torch

PARTS = {"attention": "self_attn", "cross": "encoder_attn"}
PROJECTIONS = {"attention.into": "qkv", "cross.into": "q", "cross.memory": "kv"}


def renamed(name: str, weight: torch.Tensor) -> dict[str, torch.Tensor]:
    """One weight of the encoder or the decoder, under fairseq's names."""
    if ".layers." not in name:
        return {name.replace("norm", "layer_norm"): weight}
    layer, part, module, kind = name.rsplit(".", 3)
    if letters := PROJECTIONS.get(f"{part}.{module}"):
        pieces = zip(letters, weight.chunk(len(letters)), strict=True)
        return {f"{layer}.{PARTS[part]}.{letter}_proj.{kind}": piece for letter, piece in pieces}
    if part == "feed_forward":
        theirs = {"norm": "final_layer_norm", "into": "fc1", "out": "fc2"}[module]
    else:
        theirs = PARTS[part] + {"norm": "_layer_norm", "out": ".out_proj"}[module]
    return {f"{layer}.{theirs}.{kind}": weight}


def main(ours: str, theirs: str, output: str) -> None:
    weights, checkpoint = torch.load(ours, weights_only=True)["weights"], torch.load(theirs)
    state = checkpoint["model"]
    for name in filter(lambda name: name.endswith("bias"), state):
        state[name].zero_()
    for name in filter(lambda name: name.startswith(("encoder.", "decoder.")), weights):
        for their_name, weight in renamed(name, weights[name]).items():
            state[their_name].copy_(weight)

    table = weights["output.weight"]
    table[[0, 1]] = table[[1, 0]]  # fairseq has the start mark before the padding
    for name in ("encoder.embed_tokens", "decoder.embed_tokens", "decoder.output_projection"):
        state[f"{name}.weight"].copy_(table)
    dim = table.size(1)
    for side in ("encoder", "decoder"):
        positions = state[f"{side}.embed_positions.weight"][2:]  # fairseq counts them from 2
        angles = torch.arange(len(positions))[:, None] * 10_000 ** (-torch.arange(0, dim, 2) / dim)
        positions.copy_(torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1))
    positions[0] += math.sqrt(dim) * (table[0] - table[2])  # its decoder starts from the end mark
    torch.save(checkpoint, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
