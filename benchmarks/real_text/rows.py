"""The measurements. Each gives rows of the table: a label, a figure, and what the figure rests on."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from math import sqrt

from benchmarks.real_text.changes import typed_informally, with_spans
from benchmarks.real_text.matching import TAG, lower_words, occurrences, parses
from benchmarks.real_text.names import UnseenNames, name_slots, replace_word, shared_names
from benchmarks.real_text.numerals import draw_number, number_slots, spelled_values, values
from benchmarks.real_text.terms import find_terms
from benchmarks.real_text.trial import Trial
from nodemt_cli.text.spans import number_value
from nodemt_cli.text.words import WORD

Row = tuple[str, str, str]
Verdict = tuple[bool, str, str, str]  # whether it passed, what was wanted, the input and the output

SENTENCES = 4
Z = 1.96


def clean(trial: Trial) -> list[Row]:
    bleu = trial.bleu(trial.clean, trial.references)
    return [("BLEU on clean text", f"{bleu:.2f}", f"{len(trial.clean):,} lines")]


def names(trial: Trial) -> list[Row]:
    unseen = UnseenNames(chain(*trial.corpus, trial.training_text))
    slots, random = trial.draw("names", name_slots(trial.corpus))
    drawn = [unseen.draw(random) for _ in slots]
    lines = [replace_word(*slot, name) for slot, name in zip(slots, drawn, strict=True)]
    cases = zip(drawn, lines, trial.translate("names", lines), strict=True)
    verdicts = [(occurrences(name, output) == 1, name, line, output) for name, line, output in cases]
    return [_share(trial, "names", "unseen names kept", verdicts)]


def numbers(trial: Trial) -> list[Row]:
    """A number is kept if its value is there as often as in the input. A small one may be spelled out."""
    ours, theirs = trial.model.source_lang, trial.model.target_lang
    slots, random = trial.draw("numbers", number_slots(trial.corpus, ours, theirs))
    drawn = [draw_number(random, ours) for _ in slots]
    lines = [before + number + after for (before, after), number in zip(slots, drawn, strict=True)]
    verdicts = []
    for number, line, output in zip(drawn, lines, trial.translate("numbers", lines), strict=True):
        value = number_value(number)
        wanted = (values(line) + spelled_values(line, ours)).count(value)
        found = (values(output) + spelled_values(output, theirs)).count(value)
        verdicts.append((found == max(1, wanted), number, line, output))
    return [_share(trial, "numbers", "numbers kept", verdicts)]


def spans(trial: Trial) -> list[Row]:
    """A line passes if it has each span exactly once, and its tags nest. Spans take the place of names."""
    plain = [pair for pair in trial.corpus if WORD.search(pair[0]) and not set(pair[0]) & set("<>{}%@")]
    places = name_slots(plain) or [(source, max(WORD.findall(source), key=len)) for source, _ in plain]
    slots, random = trial.draw("spans", places)
    cases = [with_spans(source, word, random) for source, word in slots]
    verdicts = []
    for (line, put), output in zip(cases, trial.translate("spans", [line for line, _ in cases]), strict=True):
        kept = all(occurrences(span, output) == 1 for span in put)
        verdicts.append((kept and parses("".join(TAG.findall(output))), " ".join(put), line, output))
    return [_share(trial, "spans", "placeholders, tags and addresses kept", verdicts)]


def paragraphs(trial: Trial) -> list[Row]:
    def joined(lines: Sequence[str]) -> list[str]:
        return [" ".join(lines[start : start + SENTENCES]) for start in range(0, len(lines), SENTENCES)]

    references = joined(trial.references)
    before = trial.bleu(joined(trial.clean), references)
    after = trial.bleu(trial.translate("paragraphs", joined(trial.sources)), references)
    return [_loss("BLEU lost with four sentences on a line", before, after)]


def capitals(trial: Trial) -> list[Row]:
    return [_uncased_loss(trial, "capitals", "uncased BLEU lost in capitals", str.upper)]


def informal(trial: Trial) -> list[Row]:
    return [_uncased_loss(trial, "informal", "uncased BLEU lost in informal typing", typed_informally)]


def glossary(trial: Trial) -> list[Row]:
    terms = find_terms(trial.corpus)

    def verdicts(outputs: Sequence[str]) -> list[Verdict]:
        return [
            (terms[word].lower() in lower_words(output), f"{word} = {terms[word]}", source, output)
            for source, output in zip(trial.sources, outputs, strict=True)
            for word in dict.fromkeys(lower_words(source))
            if word in terms
        ]

    without = _share(trial, "no-glossary", "glossary terms used without the glossary", verdicts(trial.clean))
    if trial.options.get("as_is") or not terms:
        return [without]
    header = (trial.model.source_lang, trial.model.target_lang)
    path = trial.write("glossary.tsv", map("\t".join, [header, *terms.items()]))
    outputs = trial.translate("glossary", trial.sources, glossary=path)
    before, after = (trial.bleu(texts, trial.references) for texts in (trial.clean, outputs))
    return [
        _share(trial, "glossary", "glossary terms used", verdicts(outputs)),
        without,
        ("BLEU with the glossary", f"{after:.2f}", f"{before:.2f} without; {len(terms):,} terms"),
    ]


def own_names(trial: Trial) -> list[Row]:
    verdicts = [
        (occurrences(name, output) > 0, name, source, output)
        for source, reference, output in zip(trial.sources, trial.references, trial.clean, strict=True)
        for name in shared_names(source, reference)
    ]
    return [_share(trial, "own-names", "the test set's own names kept", verdicts)]


def own_numbers(trial: Trial) -> list[Row]:
    verdicts = [
        (values(output).count(value) >= count, value, source, output)
        for source, reference, output in zip(trial.sources, trial.references, trial.clean, strict=True)
        for value, count in (Counter(values(source)) & Counter(values(reference))).items()
    ]
    return [_share(trial, "own-numbers", "the test set's own numbers kept", verdicts)]


def own_tags(trial: Trial) -> list[Row]:
    """Lines with no tags are counted apart, since they would flatter the first figure."""
    tagged: list[Verdict] = []
    others: list[Verdict] = []
    if any(map(TAG.search, trial.sources)):
        for source, output in zip(trial.sources, trial.clean, strict=True):
            tags = TAG.findall(source)
            passed = sorted(tags) == sorted(TAG.findall(output)) and (parses(output) or not parses(source))
            (tagged if tags else others).append((passed, " ".join(tags), source, output))
    rows = [_share(trial, "own-tags", "tagged lines that keep their tags and parse", tagged)]
    if others:
        rows.append(_share(trial, "no-tags", "other lines that gain no tag and parse", others))
    return rows


def _share(trial: Trial, name: str, label: str, verdicts: Sequence[Verdict]) -> Row:
    """Return the share that passed, with Wilson's 95% interval, and write the failures to a file."""
    trial.write(f"{name}.failed", ("\t".join(case) for passed, *case in verdicts if not passed))
    if not verdicts:
        return label, "n/a", "the test set has no such lines"
    count, total = sum(verdict[0] for verdict in verdicts), len(verdicts)
    middle, spread = count + Z**2 / 2, Z * sqrt(count * (total - count) / total + Z**2 / 4)
    low, high = (abs(middle + sign * spread) / (total + Z**2) for sign in (-1, 1))
    return label, f"{count / total:.1%}", f"{count:,} of {total:,}; {low:.1%} to {high:.1%}"


def _uncased_loss(trial: Trial, name: str, label: str, change: Callable[[str], str]) -> Row:
    before = trial.bleu(trial.clean, trial.references, uncased=True)
    outputs = trial.translate(name, list(map(change, trial.sources)))
    return _loss(label, before, trial.bleu(outputs, trial.references, uncased=True))


def _loss(label: str, before: float, after: float) -> Row:
    return label, f"{before - after:.2f}", f"from {before:.2f} to {after:.2f}"


ROWS: dict[str, Callable[[Trial], list[Row]]] = {
    "clean": clean,
    "names": names,
    "numbers": numbers,
    "spans": spans,
    "paragraphs": paragraphs,
    "capitals": capitals,
    "informal": informal,
    "glossary": glossary,
    "own-names": own_names,
    "own-numbers": own_numbers,
    "own-tags": own_tags,
}
