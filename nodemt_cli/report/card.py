"""A model card as Markdown."""

from collections.abc import Iterable, Iterator, Sequence

from nodemt_cli.core.options import flag_with
from nodemt_cli.model.card import Card, ancestors
from nodemt_cli.report.formats import MISSING, Column, as_markdown, markdown_text
from nodemt_cli.report.tables import option_text, score_format, score_title
from nodemt_cli.runs.logs import is_number


def card_as_markdown(card: Card) -> str:
    directions = ", ".join(f"{source} → {target}" for source, target in card["directions"])
    blocks = [f"# {markdown_text(f'Translation model: {directions}')}", _bullets(_overview(card))]
    sections = {
        "Corpora": _corpora(card),
        "Scores": _scores(card),
        "Known limits": [_bullets(card["limits"])],
        "Options": _options(card),
        "Versions": [_table(("Code", "Version or SHA-256"), (card["versions"] | card["plugins"]).items())],
    }
    for title, parts in sections.items():
        blocks += [f"## {title}", *(list(filter(None, parts)) or ["Not recorded."])]
    return "\n\n".join(blocks)


def _overview(card: Card) -> Iterator[str]:
    yield f"Architecture: {card['arch']}" + (
        f", {card['parameters']:,} parameters" if card["parameters"] else ""
    )
    if card["imported"]:
        yield f"Imported from {card['imported']}"
    if card["updates"]:
        yield f"Trained for {card['updates']:,} updates"
    for checksum, parent in ancestors(card):
        origin = parent and (parent["imported"] or f"a {parent['arch']}")
        yield f"Descends from {origin or 'a model'}, whose checkpoint has the SHA-256 {checksum}"
    if card["averaged"]:
        yield f"The average of {card['averaged']} checkpoints"
    if card["exported"]:
        yield f"Exported as {card['exported']}"


def _corpora(card: Card) -> Iterator[str]:
    models = [
        ("this model", card),
        *((f"ancestor {checksum[:8]}", own) for checksum, own in ancestors(card) if own),
    ]
    rows = [
        (
            corpus["name"],
            f"{corpus['pairs']:,}" if corpus["pairs"] else MISSING,
            model,
            " ".join(corpus.get("checksums", [])) or MISSING,
        )
        for model, own in models
        for corpus in own["corpora"]
    ]
    yield _table(("Corpus", "Pairs", "Trained", "SHA-256 of its files"), rows)
    if fingerprints := [fingerprint for fingerprint in card["data"] if fingerprint]:
        yield markdown_text(f"Fingerprints of the data folders: {', '.join(fingerprints)}.")


def _scores(card: Card) -> Iterator[str]:
    validation = card["validation"]
    rows = [
        (f"validation {direction}".strip(), key, f"{value:.4g}", "")
        for direction, scores in (validation.get("directions") or {"": validation}).items()
        for key, value in scores.items()
        if is_number(value)
    ]
    for test in card["tests"]:
        name = " ".join(filter(None, [test["split"], test.get("direction")]))
        name += f", {test['lines']:,} lines, {' '.join(['--beam', str(test['beam']), *test['flags']])}"
        for scale, scores in test["scores"].items():
            for metric, entry in scores.items():
                value = score_format(metric).format(entry.get("score", entry.get("fmeasure")))
                rows.append((name, score_title(scale, metric), value, entry.get("signature", "")))
    yield _table(("Split", "Metric", "Score", "Signature"), rows)


def _options(card: Card) -> Iterator[str]:
    def spelled(names: Iterable[str]) -> str:
        values = ((name, card["options"][name]) for name in sorted(names))
        return markdown_text(" ".join(flag_with(name, value) for name, value in values if value is not None))

    names = card["options"].keys()
    if given := spelled(names & set(card["given"])):
        yield f"Given: {given}"
    yield "Defaults and nodemt's choices: " * bool(given) + spelled(names - set(card["given"]))
    yield _bullets(
        f"At update {change['update']:,}, {name} changed from {option_text(old)} to {option_text(new)}."
        for change in card["changes"]
        for name, (old, new) in change["changed"].items()
    )


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {markdown_text(item)}" for item in items)


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    columns = zip(titles, zip(*rows, strict=True), strict=False)
    return as_markdown(
        [Column(title, list(cells), title in ("Pairs", "Score")) for title, cells in columns if any(cells)]
    )
