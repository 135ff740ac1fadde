"""MODEL INPUT OUTPUT TYPE WORKERS THREADS: translate lines of tokens, and print the seconds that it took."""

import sys
import time
from pathlib import Path

sys.modules["torch"] = None  # type: ignore[assignment]  # only its converters use torch; keep that memory out
import ctranslate2  # noqa: E402

BATCH = 64


def main(model: str, source: str, output: str, compute_type: str, workers: str, threads: str) -> None:
    translator = ctranslate2.Translator(
        model, compute_type=compute_type, inter_threads=int(workers), intra_threads=int(threads)
    )
    sentences = [line.split() for line in Path(source).read_text(encoding="utf-8").splitlines()]
    began = time.perf_counter()
    # Each batch gets its own limit on length, as close to nodemt's as CTranslate2 allows.
    order, pending = sorted(range(len(sentences)), key=lambda n: -len(sentences[n])), []
    for start in range(0, len(order), BATCH):
        batch = [sentences[n] for n in order[start : start + BATCH]]
        limit = 2 * len(batch[0]) + 10
        pending += translator.translate_batch(
            batch, beam_size=5, max_decoding_length=limit, asynchronous=True
        )
    results = {n: " ".join(one.result().hypotheses[0]) for n, one in zip(order, pending, strict=True)}
    seconds = time.perf_counter() - began
    Path(output).write_text("".join(f"{results[n]}\n" for n in sorted(results)), encoding="utf-8")
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
