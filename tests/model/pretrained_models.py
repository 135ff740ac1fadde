"""Tiny models with random weights, in folders that transformers' own classes have saved."""

import io
import json

import sentencepiece
import torch
import transformers

from nodemt_cli.demo import corpus

PAIRS = corpus()["dev"]
SIZES = {
    "d_model": 16,
    "encoder_layers": 2,
    "decoder_layers": 3,
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24,
}
SIZES |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "scale_embedding": True}
FAIRSEQ_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]


def learn(path, lines, **settings):
    """Writes a SentencePiece model without byte fallback, and returns its ordinary pieces."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, "Tom has 12 cats, and Ana has none.", "Say it: in English"]),
        model_writer=model,
        vocab_size=120,
        hard_vocab_limit=False,
        character_coverage=1,
        minloglevel=2,
        num_threads=1,
        **settings,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(n) for n in range(3, len(processor))]


def write_vocabulary(path, tokens):
    path.write_text(json.dumps({token: n for n, token in enumerate(dict.fromkeys(tokens))}))
    return len(set(tokens))


def save(folder, model_class, config, tokenizer):
    torch.manual_seed(0)
    model = model_class(config)
    with torch.no_grad():  # large, and with biases and norms that are not neutral, so that every part counts
        for name, weight in model.named_parameters():
            if "embed_positions" not in name:
                weight.normal_(1 if "norm.weight" in name else 0, 0.1 if "shared" in name else 0.6)
        getattr(model, "final_logits_bias", torch.zeros(1)).normal_(0, 0.1)
    model.save_pretrained(folder)
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    if (folder / "tokenizer.json").exists():  # transformers 5 saves T5 and NLLB without their own models
        for path in folder.glob("*.model"):
            path.unlink()


def marian(folder, targets=(), order=list, pairs=PAIRS, **changes):
    """With `order=sorted`, its vocabulary is in code-point order, as those of OPUS-MT's tc-big models are."""
    spanish, english = zip(*pairs, strict=True)
    pieces = order([*learn(folder / "source.spm", spanish), *learn(folder / "target.spm", english)])
    size = write_vocabulary(folder / "vocab.json", ["</s>", "<unk>", *pieces, *targets, "<pad>"])
    ids = {"pad_token_id": size - 1, "decoder_start_token_id": size - 1, "eos_token_id": 0}
    settings = SIZES | ids | {"vocab_size": size, "activation_function": "swish"} | changes
    languages = {"source_lang": "spa", "target_lang": "gem" if targets else "eng"}
    if changes.get("share_encoder_decoder_embeddings") is False:
        write_vocabulary(folder / "target_vocab.json", ["</s>", "<unk>", *pieces[::-1], "<pad>"])
        languages["separate_vocabs"] = True
    save(folder, transformers.MarianMTModel, transformers.MarianConfig(**settings), languages)


def m2m(folder):
    pieces = learn(folder / "sentencepiece.bpe.model", sum(PAIRS, ()), model_type="bpe")
    size = write_vocabulary(folder / "vocab.json", [*FAIRSEQ_SPECIALS, *pieces])
    config = transformers.M2M100Config(**SIZES, vocab_size=size + 108)
    save(folder, transformers.M2M100ForConditionalGeneration, config, {"tokenizer_class": "M2M100Tokenizer"})


def nllb(folder, **settings):
    pieces = learn(folder / "sentencepiece.bpe.model", sum(PAIRS, ()), model_type="bpe")
    config = transformers.M2M100Config(**SIZES, vocab_size=len(pieces) + 220)
    languages = [
        "eng_Latn",
        "spa_Latn",
        "zho_Hans",
        "zho_Hant",
        "nob_Latn",
        "pbt_Arab",
        "quy_Latn",
        "por_Latn",
    ]
    tokenizer = {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": languages} | settings
    save(folder, transformers.M2M100ForConditionalGeneration, config, tokenizer)


def t5(folder, **changes):
    pieces = learn(folder / "spiece.model", sum(PAIRS, ()), pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    sizes = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_decoder_layers": 3, "num_heads": 2}
    tasks = {"task_specific_params": {"translation_es_to_en": {"prefix": "Say it in English: "}}}
    config = transformers.T5Config(
        **sizes | tasks | changes, vocab_size=len(pieces) + 110, decoder_start_token_id=0
    )
    save(folder, transformers.T5ForConditionalGeneration, config, {})
