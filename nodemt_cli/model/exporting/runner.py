"""Translate with the model in this folder, a sentence a line: python translate.py [BEAM] < input > output

It needs only `pip install ctranslate2 sentencepiece`. From Python, `Translator(folder).translate(lines)`.
"""

import json
import sys
import unicodedata
from itertools import islice
from pathlib import Path

import ctranslate2
import sentencepiece

LONGEST = 250  # tokens; a longer line is translated in pieces


class Translator:
    def __init__(self, folder: str | Path, **settings: object) -> None:
        """`settings` are those of `ctranslate2.Translator`, such as `device` and `inter_threads`."""
        self.about = json.loads(Path(folder, "export.json").read_bytes())
        self.model = ctranslate2.Translator(str(folder), **settings)
        self.source, self.target = (
            sentencepiece.SentencePieceProcessor(model_proto=Path(folder, f"{side}.spm").read_bytes())
            for side in ("source", "target")
        )

    def translate(self, lines: list[str], beam: int = 1) -> list[str]:
        pieces = [
            (number, tokens[start : start + LONGEST])
            for number, tokens in enumerate(map(self.encode, lines))
            for start in range(0, len(tokens), LONGEST)
        ]
        prefix, limits = self.about["target_prefix"], [2 * len(tokens) + 10 for _, tokens in pieces]
        before, after = self.about["source_prefix"], self.about.get("source_suffix", [])
        results = self.model.translate_batch(
            [before + tokens + after for _, tokens in pieces],
            [prefix] * len(pieces) if prefix else None,
            max_batch_size=64,
            beam_size=beam,
            min_decoding_length=len(prefix) + 1,
            max_decoding_length=len(prefix) + max(limits, default=1),
        )
        outputs: list[list[str]] = [[] for _ in lines]
        for (number, source), limit, result in zip(pieces, limits, results, strict=True):
            # A model writes <unk> for characters that its subwords lack. The source's own take its place.
            unknown = (token for token in source if self.source.is_unknown(self.source.piece_to_id(token)))
            written = result.hypotheses[0][len(prefix) :][:limit]
            outputs[number] += [next(unknown, token) if token == "<unk>" else token for token in written]
        return list(map(self.decode, outputs))

    def encode(self, line: str) -> list[str]:
        tokens = []
        for word in line.split():
            if word in self.about["symbols"]:
                tokens.append(f"\u2581{word}")
            else:
                word = word.lower() if self.about["lowercase"] else word
                tokens += self.source.encode(
                    unicodedata.normalize("NFC", word) if self.about["nfc"] else word, out_type=str
                )
        return tokens

    def decode(self, tokens: list[str]) -> str:
        text = self.target.decode_pieces(tokens).replace(" \u2047 ", "<unk>")  # SentencePiece's sign for it
        return " ".join(text.replace("\u2581", " ").replace("\ufffd", "").split())


if __name__ == "__main__":
    translator, beam = Translator(Path(__file__).parent), int(sys.argv[1]) if sys.argv[1:] else 1
    while lines := [line.decode("utf-8-sig") for line in islice(sys.stdin.buffer, 4096)]:
        sys.stdout.buffer.write("".join(f"{line}\n" for line in translator.translate(lines, beam)).encode())
