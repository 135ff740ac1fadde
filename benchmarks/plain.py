"""Paper 1's model as one would first write it, over the weights of ours. The tests hold the two equal.

Every padded position is solved and scored, and one sentence is decoded at a time, with nothing kept.
"""

import torch
from torch import Tensor, nn

from nodemt_cli.data.batching import Batch
from nodemt_cli.data.open_vocabulary import WORD_POSITIONS
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, SPECIALS, UNK
from nodemt_cli.layers.interfaces import Decoder
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.words import CharacterWords
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.training.criterion import spelling_loss


def word_vectors(encoder: nn.Module, tokens: Tokens) -> Tensor:
    assert isinstance(encoder, CharacterWords)
    cnn = encoder.cnn
    windows = torch.cat([encoder.spellings, tokens.rare])[tokens.ids.flatten()].unfold(1, cnn.width, 1)
    features = cnn.convolution(cnn.embedding(windows).flatten(2)).relu() * (windows[:, :, :1] != PAD)
    return encoder.block(features.amax(dim=1)).unflatten(0, tokens.ids.shape)


def loss(network: Seq2Seq, batch: Batch, smoothing: float) -> Tensor:
    assert network.speller
    read, written = (batch.target.with_ids(batch.target.ids[:, at]) for at in (slice(-1), slice(1, None)))
    memory = network.encoder(word_vectors(network.source_words, batch.source), batch.source.mask)
    features = Decoder.forward(network.decoder, word_vectors(network.target_words, read), memory)
    logits, targets = network.output(features).flatten(0, 1), written.known_ids(network.output.out_features)
    words = nn.functional.cross_entropy(
        logits, targets.flatten(), ignore_index=PAD, reduction="sum", label_smoothing=smoothing
    )
    return words + spelling_loss(
        network.speller, features[written.mask], written.with_ids(written.ids[written.mask])
    )


@torch.inference_mode()
def translate(model: TranslationModel, line: str, beam: int) -> str:
    network, words = model.network.eval(), model.source.pipeline.encode(line)
    assert network.speller
    device, size = network.device, len(model.target.words)
    source = Tokens.from_words([words], model.source).to(device)
    state = network.decoder.start(network.encoder(word_vectors(network.source_words, source), source.mask))
    live: list[list[str]] = [[]]
    ended: list[tuple[float, list[str]]] = []
    latest, totals = Tokens.from_ids([[BOS]]).to(device), torch.zeros(1, device=device)
    while live and len(ended) < beam:
        step, length = (
            network.decoder.step(word_vectors(network.target_words, latest)[:, 0], state),
            len(live[0]),
        )
        scores = network.output(step.features).log_softmax(dim=1) + totals[:, None]
        scores[:, [PAD, BOS] if length else [PAD, BOS, EOS]] = -torch.inf
        if length == SearchOptions().max_length(len(words)):
            scores[:, EOS + 1 :] = -torch.inf
        best, places = scores.flatten().topk(2 * beam)
        ranked = [
            (total, *divmod(at, size)) for total, at in zip(best.tolist(), places.tolist(), strict=True)
        ]
        ended += [(total / (length + 1), live[row]) for total, row, id_ in ranked[:beam] if id_ == EOS]
        kept = [(total, row, id_) for total, row, id_ in ranked if id_ != EOS and total > -torch.inf][:beam]

        texts, ids, rare = [], [], [source.rare[:0]]
        for _, row, id_ in kept:
            word = model.target.words.tokens[id_]
            if id_ == UNK:
                spelled = network.speller.spell(step.features[row, None])
                characters = (at for at in spelled[0].tolist() if at >= len(SPECIALS))
                word, id_ = (
                    "".join(model.target.characters.tokens[at] for at in characters),
                    size + len(rare) - 1,
                )
                rare.append(spelled[:, :WORD_POSITIONS])
            texts.append([*live[row], word])
            ids.append([id_])
        if live := texts:
            latest = Tokens.from_ids(ids, torch.cat(rare)).to(device)
            totals = totals.new_tensor([total for total, _, _ in kept])
            state = step.state.select(torch.tensor([row for _, row, _ in kept], device=device))
    return model.target.pipeline.decode(max(ended)[1])
