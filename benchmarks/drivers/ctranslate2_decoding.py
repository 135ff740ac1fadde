"""MODEL INPUT OUTPUT TYPE WORKERS THREADS: translate lines of tokens, and print the seconds that it took."""

import sys
import time
from pathlib import Path

sys.modules["torch"] = None  # type: ignore[assignment]  # only its converters use torch; keep that memory out
import ctranslate2  # noqa: E402


def main(model: str, source: str, output: str, compute_type: str, workers: str, threads: str) -> None:
    translator = ctranslate2.Translator(
        model, compute_type=compute_type, inter_threads=int(workers), intra_threads=int(threads)
    )
    sentences = [line.split() for line in Path(source).read_text(encoding="utf-8").splitlines()]
    began = time.perf_counter()
    results = translator.translate_batch(
        sentences, max_batch_size=64, beam_size=5, max_decoding_length=2 * max(map(len, sentences)) + 10
    )
    seconds = time.perf_counter() - began
    Path(output).write_text("".join(" ".join(one.hypotheses[0]) + "\n" for one in results), encoding="utf-8")
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
