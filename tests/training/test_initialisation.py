"""--corpus-init starts a model from its corpus's counts."""

from pathlib import Path
from random import Random

import pytest
import torch
import toy
from running import succeed
from torch.nn.functional import normalize

from nodemt_cli.data.corpus import Corpus

ANIMALS, FOODS = (
    {"gato": "cat", "oso": "bear", "pez": "fish"},
    {"pan": "bread", "miel": "honey", "col": "kale"},
)


@pytest.fixture
def start(nodemt):
    """Synthetic pairs in which an animal eats a food, and a model's first weights on them."""
    random, words = Random(0), ANIMALS | FOODS | {"come": "eats"}
    lines = [(random.choice(list(ANIMALS)), "come", random.choice(list(FOODS))) for _ in range(200)]
    # Other words take the first component, which is dropped. Otherwise animals and foods would tie for it.
    lines += [random.choices("abcdefghijkl", k=3) for _ in range(100)]
    Path("train.es").write_text("\n".join(map(" ".join, lines)))
    Path("train.en").write_text("\n".join(" ".join(map(words.get, line, line)) for line in lines))

    def start(*flags, joined=()):
        succeed("preprocess", "-s", "es", "-t", "en", "--valid-size", 0, "--test-size", 0, *joined)
        frozen = ("--lr", 0, "--max-update", 1, "--no-own-subwords", "--no-ngrams", "--no-augment", "--force")
        succeed("train", *toy.train_flags("transformer-quick"), *frozen, *flags)
        corpus, weights = Corpus("data-bin"), toy.weights(toy.LAST)
        vectors = {
            word: normalize(weights[f"{side}_words.table.weight"][language.words.index(word)], dim=0)
            for side, language, own in (
                ("source", corpus.source, words),
                ("target", corpus.target, words.values()),
            )
            for word in own
        }
        return vectors, dict(zip(corpus.target.words.tokens, weights["output.bias"].exp(), strict=True))

    return start


@pytest.mark.parametrize("joined", [(), ("--joined-dictionary",)])
def test_words_start_near_their_translations_and_those_with_the_same_neighbours(start, joined):
    vectors, odds = start(joined=joined)
    unlike = torch.stack(
        [vectors[one] @ vectors[other] for one in ANIMALS.values() for other in FOODS.values()]
    )
    assert vectors["cat"] @ vectors["bear"] > 0.6 > 0.3 > unlike.mean()
    assert all(vectors[word] @ vectors[translation] > 0.6 for word, translation in (ANIMALS | FOODS).items())
    torch.testing.assert_close(
        [odds[word] / odds["<pad>"] for word in ("eats", "</s>")], [*torch.tensor([201.0, 301.0])]
    )


def test_without_it_they_start_at_random(start):
    vectors, odds = start("--no-corpus-init")
    assert vectors["cat"] @ vectors["bear"] < 0.6
    assert vectors["gato"] @ vectors["cat"] < 0.6
    assert odds["eats"] == 1
