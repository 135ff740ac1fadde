"""The character decoder, which spells the words that the output vocabulary lacks."""

import torch
from torch import Tensor, nn

from nodemt_cli.core.transfer import to_host, true_rows
from nodemt_cli.data.language import Language
from nodemt_cli.data.open_vocabulary import WORD_POSITIONS
from nodemt_cli.data.tokens import spell_vocabulary
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, UNK
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.recurrence import packing, run_packed


class Speller(nn.Module):
    """An LSTM over characters, started from the word decoder's output.

    It trains on every rare word, and on the fraction `sample` of the known ones.
    """

    spellings: Tensor

    def __init__(self, language: Language, character_dim: int, dim: int, sample: float) -> None:
        super().__init__()
        self.sample = sample
        self.embedding = nn.Embedding(len(language.characters), character_dim, padding_idx=PAD)
        self.lstm = nn.LSTM(character_dim, dim, batch_first=True)
        self.output = OutputLayer(dim, len(language.characters), bias=True)
        self.host_spellings = spell_vocabulary(language)  # these stay on the CPU
        self.register_buffer("spellings", self.host_spellings, persistent=False)

    def forward(self, features: Tensor, spellings: Tensor) -> tuple[Tensor, Tensor]:
        """Read spellings [words, positions], each from its word's features [words, dim].

        Returns the LSTM's states [characters, dim] and the characters that should follow them [characters].
        """
        indices = packing((to_host(spellings) != PAD).sum(dim=1) - 1, spellings.size(1), features.device)
        inputs, labels = spellings.flatten()[indices.data], spellings.flatten()[indices.data + 1]
        start = features[None]
        states, _ = run_packed(self.lstm, indices._replace(data=self.embedding(inputs)), (start, start))
        return states.data, labels

    def spell(self, features: Tensor) -> Tensor:
        """Spell words greedily from features [words, dim]: [words, WORD_POSITIONS + 2], never empty."""
        spellings = features.new_full((len(features), WORD_POSITIONS + 2), PAD, dtype=torch.long)
        spellings[:, 0] = BOS
        rows = torch.arange(len(features), device=features.device)
        hidden = cell = features
        latest, ended = spellings[:, 0], torch.zeros_like(rows, dtype=torch.bool)
        for position in range(1, WORD_POSITIONS + 1):
            hidden, cell = torch.lstm_cell(self.embedding(latest), (hidden, cell), *self.lstm.all_weights[0])
            logits = self.output(hidden)
            for special in (PAD, BOS, UNK) if position > 1 else (PAD, BOS, UNK, EOS):
                logits[:, special] = -torch.inf
            latest = logits.argmax(dim=1).masked_fill(ended, PAD)
            spellings[rows, position] = latest
            ended = ended | (latest == EOS)
            if features.is_cpu:  # elsewhere, dropping the finished words would wait for the device
                left = true_rows(~ended)
                rows, hidden, cell, latest, ended = (x[left] for x in (rows, hidden, cell, latest, ended))
                if not len(rows):
                    break
        spellings[rows, -1] = torch.where(ended, PAD, EOS)
        return spellings
