"""How well confidence finds the worst fifth of lines by chrF, as the area under the ROC curve.

    python -m benchmarks.confidence MODEL PREFIX...

Each PREFIX has a file for each of the model's languages. The constants were chosen on the odd lines of
Tatoeba dev and FLORES dev, so the even lines are held out.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sacrebleu import CHRF

import nodemt_cli
from nodemt_cli.formats.files.lines import read_lines


def auc(scores: np.ndarray, quality: np.ndarray) -> float:
    """Return the chance that a line of the worst fifth scores lower than another line."""
    is_bad = quality <= np.quantile(quality, 0.2)
    return float((np.sign(scores[~is_bad, None] - scores[is_bad]).mean() + 1) / 2)


def report(sets: dict[str, Sequence[tuple[float, float, float]]]) -> None:
    """Each line of a set is its confidence, its mean log-probability and its chrF."""
    for part, lines in [("odd", slice(0, None, 2)), ("even", slice(1, None, 2)), ("all", slice(None))]:
        tables = {name: np.array(rows[lines]) for name, rows in sets.items()}
        for name, table in {**tables, "mixed": np.concatenate(list(tables.values()))}.items():
            ours, plain = (auc(table[:, column], table[:, 2]) for column in (0, 1))
            print(f"{part} lines, {name}: confidence {ours:.3f}, mean log-probability {plain:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("prefixes", nargs="+")
    arguments, chrf, sets = parser.parse_args(), CHRF(), {}
    model = nodemt_cli.load(arguments.model)
    for prefix in arguments.prefixes:
        sources, references = (
            read_lines(Path(f"{prefix}.{code}")) for code in (model.source_lang, model.target_lang)
        )
        sets[prefix] = [
            (line.confidence, line.score, chrf.sentence_score(line.text, [reference]).score)
            for line, reference in zip(model.generate(list(sources)), references, strict=True)
        ]
    report(dict(sets))


if __name__ == "__main__":
    main()
