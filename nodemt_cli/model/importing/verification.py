"""Comparing an imported model with the original. Families have variants, and a wrong one must be refused."""

import torch
from torch import Tensor

from nodemt_cli.data.tokens import Tokens
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, SPECIALS, UNK
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.model.importing.hub import Pretrained
from nodemt_cli.model.importing.prompts import Task
from nodemt_cli.model.importing.vocabularies import Side

SENTENCE = "Tom's 12 CATS ate (all) the ﬁsh, ¿y Ana? Ärzte: 3.5%"  # normalisers and splitters change these
SAMPLED_WORDS = 500
MAX_DIFFERENT_WORDS = 0.01  # two implementations of one subword model can break ties differently
LENGTH = 140  # tokens; T5's position buckets go up to 128
SCORED_POSITIONS = 6  # all logits are compared at this many of them
TOLERANCE = 1e-3  # of the largest logit


def check_tokenizer(pretrained: Pretrained, task: Task, source: Side, target: Side) -> None:
    """Refuse a tokenizer whose ids differ from ours, on a sentence or on its own vocabulary's words."""
    ids = [*_original_ids(source, SENTENCE), int(source.ids[EOS])]
    if task.with_source_prompt(ids) != pretrained.tokenizer(f"{task.text} {SENTENCE}".lstrip())["input_ids"]:
        raise pretrained.unsupported("its tokenizer does more than its SentencePiece model")
    for side, argument in ((source, "text"), (target, "text_target")):
        words, pipeline = side.language.words, side.language.pipeline
        sample = words.ordinary[:: max(1, len(words) // SAMPLED_WORDS)]
        added = [f"a{token}a" for token in pretrained.tokenizer.get_added_vocab() if token in words]
        texts = [pipeline.normalize(pipeline.decode([token])) or "a" for token in sample]
        expected = pretrained.tokenizer(**{argument: added + texts}, add_special_tokens=False)["input_ids"]
        differs = [
            sorted(_original_ids(side, text)) != sorted(ids)
            for text, ids in zip(added + texts, expected, strict=True)
        ]
        if any(differs[: len(added)]):
            raise pretrained.unsupported("its tokenizer has tokens that its SentencePiece model lacks")
        if sum(differs) > MAX_DIFFERENT_WORDS * len(differs):
            raise pretrained.unsupported("its tokenizer does more than its SentencePiece model")


def _original_ids(side: Side, text: str) -> list[int]:
    return [int(side.ids[side.language.words.index(token)]) for token in side.language.pipeline.encode(text)]


class Probe:
    """The original's logits for a long and a short pair of random sentences, drawn from all tokens."""

    def __init__(self, pretrained: Pretrained, task: Task, source: Side, target: Side) -> None:
        prompts = len(task.source_prompt) + len(task.target_prompt) + 2
        length = min(LENGTH, getattr(pretrained.config, "max_position_embeddings", 1 << 16) - prompts)
        generator = torch.Generator().manual_seed(0)

        def draw(side: Side, count: int) -> list[int]:
            ids = torch.randint(len(SPECIALS), len(side.ids), (count - 1,), generator=generator)
            return [UNK, *ids.tolist()]

        self.sources = [[*draw(source, count), EOS] for count in (length, 3)]
        self.targets = [[BOS, *draw(target, count)] for count in (length, 5)]
        self.logits = []
        original = pretrained.load(dtype=torch.float32)
        embeddings, output = original.get_encoder().embed_tokens, original.get_output_embeddings()
        if source.ids.max() >= len(embeddings.weight) or target.ids.max() >= len(output.weight):
            raise pretrained.inconsistent("its tokenizer has more tokens than its embeddings")
        # The output layer gets only the scored positions, since all logits would take much memory.
        output.register_forward_pre_hook(lambda _, inputs: _scored(inputs[0][:, len(task.target_prompt) :]))
        for sources, targets in zip(self.sources, self.targets, strict=True):
            outputs = original(
                input_ids=torch.tensor([task.with_source_prompt(source.ids[sources].tolist())]),
                decoder_input_ids=torch.tensor([task.target_prompt + target.ids[targets].tolist()]),
                use_cache=False,
            )
            self.logits.append(outputs.logits[0, :, target.ids[EOS:]])  # PAD and BOS are never written

    def agrees_with(self, network: Seq2Seq) -> bool:
        """Compare with our network, which takes both pairs in one padded batch."""
        inputs = Tokens.from_ids(self.targets)
        memory = network.eval().encode(Tokens.from_ids(self.sources))
        features = network.decoder(network.target_words(inputs), memory)
        for row, ids, expected in zip(features, inputs.ids, self.logits, strict=True):
            logits = network.output(_scored(row[None, ids != PAD]))[0, :, EOS:]
            if not (logits - expected).abs().max() <= TOLERANCE * expected.abs().max():
                return False
        return True


def _scored(features: Tensor) -> Tensor:
    """Pick evenly spaced positions of [sentences, positions, dim], with the first and the last."""
    return features[:, torch.linspace(0, features.size(1) - 1, SCORED_POSITIONS).long()]
