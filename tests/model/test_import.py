"""An imported model is the function that transformers computes, and an ordinary checkpoint."""

import json
import os
import subprocess
import sys
import weakref
from dataclasses import replace
from functools import partial
from pathlib import Path

import pretrained_models as tiny
import pytest
import torch
import toy
import transformers
from running import succeed
from safetensors.torch import load_file, save_file

import nodemt_cli
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.model.importing import import_model
from nodemt_cli.model.importing.hub import Pretrained
from nodemt_cli.model.importing.prompts import choose_task
from nodemt_cli.model.translation_model import TranslationModel

LINES = [source for source, _ in tiny.PAIRS[:5]]
LINES += [" ".join(LINES)]  # long enough for T5's far positions
# How each is made, the flags to import it, the text before a source, and the target's first token.
FAMILIES = {
    "marian": (tiny.marian, [], "", None),
    "marian-multi": (partial(tiny.marian, targets=[">>deu<<", ">>eng<<"]), ["-t", "en"], ">>eng<< ", None),
    "m2m": (tiny.m2m, ["-s", "es", "-t", "en"], "", "__en__"),
    "nllb": (tiny.nllb, ["-s", "es", "-t", "en"], "", "eng_Latn"),
    "nllb-legacy": (partial(tiny.nllb, legacy_behaviour=True), ["-s", "es", "-t", "en"], "", "eng_Latn"),
    "t5": (tiny.t5, [], "Say it in English: ", None),
    "t5-gated": (
        partial(tiny.t5, feed_forward_proj="gated-gelu", tie_word_embeddings=False),
        ["-s", "es", "-t", "en", "--prompt", ""],
        "",
        None,
    ),
}


def make(family, **changes):
    Path("hub").mkdir()
    FAMILIES[family][0](Path("hub"), **changes)


@pytest.mark.parametrize("family", FAMILIES)
def test_its_greedy_output_is_that_of_transformers(nodemt, family):
    _, flags, prompt, language = FAMILIES[family]
    make(family)
    succeed("import", "hub", *flags, "-o", "model.pt")
    ours = nodemt_cli.load("model.pt").generate(LINES, as_is=True, beam=1, min_len=12, max_len_b=12)

    tokenizer = transformers.AutoTokenizer.from_pretrained("hub")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("hub")
    words = TranslationModel.load(Path("model.pt")).target.words
    start = [model.config.decoder_start_token_id]
    if language:
        tokenizer.src_lang = "es" if family == "m2m" else "spa_Latn"
        start.append(tokenizer.convert_tokens_to_ids(language))
    written = set(tokenizer.convert_tokens_to_ids([*words.ordinary, "<unk>"]))
    for line, translation in zip(LINES, ours, strict=True):
        theirs = model.generate(
            **tokenizer(prompt + line, return_tensors="pt"),
            decoder_input_ids=torch.tensor([start]),
            max_new_tokens=12,
            forced_eos_token_id=None,
            use_cache=False,
            suppress_tokens=sorted(
                set(range(model.config.vocab_size)) - written
            ),  # random weights like those
        )
        tokens = [
            token for token in tokenizer.convert_ids_to_tokens(theirs[0, len(start) :]) if token != "<unk>"
        ]
        assert [token for token in translation.hypotheses[0].tokens if token] == tokens
    assert len({translation.text for translation in ours}) > 1


def test_every_command_takes_it_and_none_needs_transformers(nodemt):
    make("m2m")
    assert "Wrote hub.es-en.pt" in succeed("import", "hub", "-s", "es", "-t", "en").err
    for code, lines in zip(("es", "en"), zip(*tiny.PAIRS[:24], strict=True), strict=True):
        Path(f"train.{code}").write_text("\n".join(lines), encoding="utf-8")
    succeed("preprocess", "--like", "hub.es-en.pt", "--valid-size", 2, "--test-size", 2)
    assert Corpus("data-bin").source == TranslationModel.load(Path("hub.es-en.pt")).source
    flags = ["--max-update", 10, "--lr", 0.01, "--best-checkpoint-metric", "loss", "--mix-share", 0]
    succeed("train", "--finetune-from-model", "hub.es-en.pt", *flags)
    first, *_, last = toy.records(toy.VALID)
    assert last["loss"] < first["loss"] - 0.1
    assert "trained on" not in succeed("generate", "--beam", 2, "--max-len-b", 5).err
    assert "m2m" in succeed("report").out

    script = """
import sys, nodemt_cli
(text,) = nodemt_cli.load("checkpoints").translate(["Ve <b>la casa</b> de %s."], beam=1, max_len_b=4)
assert "<b>" in text and "%s" in text and "transformers" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_character_that_its_subwords_lack_is_taken_from_the_source(nodemt):
    make("t5")
    succeed("import", "hub", "-o", "model.pt")
    model = nodemt_cli.load("model.pt")
    model.network.output.bias.data[3] = 1000  # <unk>
    assert model.translate(["la Ω casa ж"], as_is=True, beam=1, min_len=3, max_len_b=3) == ["Ωж<unk>"]


@pytest.mark.parametrize(
    ("family", "flags", "message"),
    [
        ("marian", ["-s", "fr"], "has no source language fr. Give -s one of: spa"),
        ("marian", ["--prompt", "Go:"], "--prompt is for T5"),
        ("marian-multi", [], "several target languages that fit. Give -t one of: deu, eng"),
        ("m2m", ["-s", "es", "-t", "gn"], "has no target language gn"),
        ("t5", ["-t", "ja"], "has no target language ja. Give -t one of: en"),
        ("nllb", ["-s", "es", "-t", "ps"], "has no target language ps. Give -t one of: pbt_Arab,"),
        ("nllb", ["-s", "qu", "-t", "es"], "has no source language qu. Give -s one of: quy_Latn,"),
        ("nllb", ["-s", "es", "-t", "pt-BR"], "has no target language pt-BR. Give -t one of: por_Latn,"),
        ("m2m", ["-s", "es", "-t", "zh-TW"], "has no target language zh-TW. Give -t one of: zh,"),
    ],
)
def test_a_language_that_it_lacks_is_refused(nodemt, family, flags, message):
    make(family)
    outcome = nodemt("import", "hub", *flags)
    assert outcome.code == 2
    assert message in outcome.err
    assert not list(Path().glob("*.pt"))


@pytest.mark.parametrize(
    ("family", "asked", "token", "code"),
    [
        ("nllb", "zh-TW", "zho_Hant", "zh-TW"),
        ("nllb", "zho_Hant", "zho_Hant", "zh-Hant"),
        ("nllb", "eng_Latn", "eng_Latn", "en"),
        ("nllb", "no", "nob_Latn", "no"),
        ("m2m", "nb", "__no__", "nb"),
        ("m2m", "gle", "__ga__", "ga"),
        ("marian", "pt-BR", ">>pob<<", "pt-BR"),
        ("marian", "pt", ">>por<<", "pt"),
    ],
)
def test_a_language_gets_its_own_token_and_a_standard_code(nodemt, family, asked, token, code):
    make(family, **({"targets": [">>pob<<", ">>por<<"]} if family == "marian" else {}))
    pretrained = Pretrained("hub")
    task = choose_task(pretrained, "spa", asked, None)
    assert pretrained.vocabulary[token] in (task.start, *task.source_prompt)
    assert (task.source, task.target) == ("es", code)


def test_a_vocabulary_in_code_point_order_gives_the_same_profile(nodemt):
    # By code point, the straight apostrophe comes first. By frequency, the typographic one does.
    pairs, profiles = [*tiny.PAIRS, *[("Sí.", "I’m sure it’s Tom’s.")] * 20, ("Hola.", "'Hi'")], []
    for order in (list, sorted):
        Path(folder := order.__name__).mkdir()
        tiny.marian(Path(folder), order=order, pairs=pairs)
        profiles.append(import_model(folder, None, None, None).target.profile)
    assert profiles[0] == profiles[1]
    assert profiles[1].apostrophe == "’"
    assert profiles[1].full_stop == "."


def edit_json(name, change):
    path = Path("hub", name)
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


def edit_weights(change):
    weights = {name: weight.clone() for name, weight in load_file("hub/model.safetensors").items()}
    save_file(weights | change(weights), "hub/model.safetensors", {"format": "pt"})


def foreign_vocabulary():
    """The same letters and as many tokens, but none of the longer subwords."""
    edit_json("vocab.json", lambda ids: {t + "ж" * (len(t) > 2 and t[0] != "<"): n for t, n in ids.items()})


def added_token():
    tokenizer = transformers.AutoTokenizer.from_pretrained("hub")
    tokenizer.add_tokens(["ж"])
    tokenizer.save_pretrained("hub")


def other_table(name, like):
    return lambda: edit_weights(lambda weights: {name: weights[like].flip(0)})


def with_positions():
    positions = transformers.AutoModel.from_pretrained("hub").encoder.embed_positions.weight.detach().clone()
    positions[100:] = 0
    edit_weights(lambda _: {"model.encoder.embed_positions.weight": positions})


FAULTS = {
    "foreign vocabulary": ("marian", foreign_vocabulary, "its vocabulary lacks"),
    "foreign vocabulary in m2m": ("m2m", foreign_vocabulary, "its vocabulary lacks"),
    "one id twice": ("marian", partial(edit_json, "vocab.json", lambda ids: ids | {"ж": 5}), "one id"),
    "other end mark": (
        "marian",
        partial(edit_json, "config.json", lambda c: c | {"eos_token_id": 2}),
        "</s>",
    ),
    "output table": ("marian", other_table("lm_head.weight", "model.shared.weight"), "but they differ"),
    "output table in t5": ("t5", other_table("lm_head.weight", "shared.weight"), "but they differ"),
    "source table": (
        "m2m",
        other_table("model.encoder.embed_tokens.weight", "model.shared.weight"),
        "differ",
    ),
    "further layer": (
        "marian",
        other_table("model.encoder.norm.weight", "final_logits_bias"),
        "family lacks",
    ),
    "far positions": ("marian", with_positions, "compute something else"),
    "added token": ("t5", added_token, "tokens that its SentencePiece model lacks"),
    "no tokenizer": ("t5", Path("hub/tokenizer.json").unlink, "no tokenizer.json"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_files_that_do_not_fit_together_are_refused(nodemt, fault):
    family, damage, message = FAULTS[fault]
    make(family)
    damage()
    outcome = nodemt("import", "hub", "-s", "es", "-t", "en")
    assert outcome.code == 2
    assert message in outcome.err
    assert not list(Path().glob("*.pt"))


@pytest.mark.parametrize("family", ["t5", "nllb"])
def test_subwords_rebuilt_from_tokenizer_json_are_the_original_ones(nodemt, family):
    make(family)
    assert not list(Path("hub").glob("*.model"))
    settings = (
        {"model_type": "bpe"} if family == "nllb" else {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    )
    tiny.learn(original := Path("original.model"), sum(tiny.PAIRS, ()), **settings)
    rebuilt = import_model("hub", "es", "en", None).source.pipeline
    for line in [*sum(tiny.PAIRS, ()), "ﬁ ２ Ωж x²…"]:
        assert rebuilt.encode(line) == replace(rebuilt, subword_model=original.read_bytes()).encode(line)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_a_tied_table_is_held_once_and_the_originals_files_are_unchanged(nodemt, dtype):
    make("marian")
    transformers.AutoModelForSeq2SeqLM.from_pretrained("hub").to(dtype).save_pretrained("saved")
    for path in Path("saved").iterdir():
        path.replace("hub" / Path(path.name))
    before = Path("hub/model.safetensors").read_bytes()
    network = import_model("hub", None, None, None).network
    assert network.output.weight is network.source_words.table.weight is network.target_words.table.weight
    for weight in network.parameters():
        assert weight.dtype == torch.float32
        weight.data.zero_()
    assert Path("hub/model.safetensors").read_bytes() == before


def test_weights_in_a_bin_file_give_the_same_model(nodemt):
    make("marian")
    expected = import_model("hub", None, None, None).network.state_dict()
    torch.save(
        transformers.AutoModelForSeq2SeqLM.from_pretrained("hub").state_dict(), "hub/pytorch_model.bin"
    )
    Path("hub/model.safetensors").unlink()
    torch.testing.assert_close(import_model("hub", None, None, None).network.state_dict(), expected)


def test_no_two_copies_of_the_original_are_alive_at_once(nodemt, monkeypatch):
    make("marian")
    load, tables = Pretrained.load, []

    def watched(self, **settings):
        model = load(self, **settings)
        assert not any(table() is not None for table in tables)
        tables.append(weakref.ref(model.lm_head.weight))
        return model

    monkeypatch.setattr(Pretrained, "load", watched)
    import_model("hub", None, None, None)
    assert tables


@pytest.mark.parametrize("distance", [18, 100])
def test_a_variant_that_would_translate_wrongly_is_refused(nodemt, distance):
    make("t5", relative_attention_max_distance=distance)
    assert "compute something else" in nodemt("import", "hub").err


def test_another_kind_of_model_is_refused_and_its_code_is_not_run(nodemt):
    Path("hub").mkdir()
    assert "not a folder with a config.json" in nodemt("import", "hub").err
    Path("hub/own.py").write_text("open('ran', 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    Path("hub/config.json").write_text(json.dumps(config))
    assert "of the kind 'own'" in nodemt("import", "hub").err
    assert not Path("ran").exists()


def test_damaged_files_are_named_and_other_files_are_not_replaced(nodemt):
    make("t5")
    Path("mine.pt").write_text("notes")
    assert "no record of writing it" in nodemt("import", "hub", "-o", "mine.pt").err
    succeed("import", "hub"), succeed("import", "hub")
    os.truncate("hub/model.safetensors", 1000)
    assert "Cannot read the weights of hub" in nodemt("import", "hub").err


def test_without_a_network_it_says_so(nodemt, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    outcome = nodemt("import", "nobody/no-such-model")
    assert outcome.code == 2
    assert "Check the name and the network" in outcome.err


def test_a_target_vocabulary_of_its_own_is_read(nodemt):
    make("marian", share_encoder_decoder_embeddings=False)
    succeed("import", "hub", "-o", "model.pt")
    expected = list(json.loads(Path("hub/target_vocab.json").read_text()))[2:-1]
    assert list(TranslationModel.load(Path("model.pt")).target.words.ordinary) == expected
