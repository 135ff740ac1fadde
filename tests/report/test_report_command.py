import base64
import json
import math
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from browser import PHONE
from markdown_it import MarkdownIt
from results_folders import write_results
from synthetic_runs import REFERENCES, SOURCES, WEAKER, write_log, write_run

from nodemt_cli.metrics import score
from nodemt_cli.runs.results import Decoding, Provenance

AWKWARD = r"<script>document.title='x'</script> $\frac$ |*a*| [b](c) &amp; {{7}} 中文 पानी مرحبا"


class Page(HTMLParser):
    """A page's elements, its text, and the text that stands inside its figures."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text, self.plotted, self._in_figure = [], "", [], False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._in_figure |= tag == "svg"

    def handle_endtag(self, tag):
        self._in_figure &= tag != "svg"

    def handle_data(self, data):
        self.text += data
        self.plotted += [data] * self._in_figure

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]

    @property
    def figures(self):
        return [name.removeprefix("figure-") for name in self.values("id") if name.startswith("figure-")]


def report(nodemt, *runs):
    """The page, the Markdown table's rows as a Markdown reader sees them, and the warnings."""
    result = nodemt("report", *runs, "--output", "out/page.html")
    assert result.code == 0, result.err
    tokens = MarkdownIt().enable("table").parse(result.out)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    texts = ["".join(child.content for child in cell) for cell in cells]
    width = sum(token.type == "th_open" for token in tokens)
    rows = [dict(zip(texts[:width], texts[at:], strict=False)) for at in range(width, len(texts), width)]
    return Page(Path("out/page.html").read_text(encoding="utf-8")), rows, result.err


def test_two_runs_that_shared_a_results_folder(nodemt, tmp_path):
    write_run(tmp_path / "plain", hypotheses=WEAKER)
    assert nodemt("score", "--protocol", "hw5").code == 0
    write_run(tmp_path / "ode", "node-t-concat", seed=1)
    page, (plain, ode), _ = report(nodemt, "plain", "ode")

    expected = score(WEAKER, REFERENCES, ["bleu", "chrf", "rouge"])
    assert plain == {
        "Run": "plain",
        "Architecture": "baseline",
        "Parameters": "4.848 M",
        "BLEU": f"{expected['bleu']['score']:.2f}",
        "chrF": f"{expected['chrf']['score']:.2f}",
        **{f"ROUGE-{kind}": f"{expected['rouge' + kind]['fmeasure']:.3f}" for kind in "12L"},
        "BLEU (hw5)": f"{score(WEAKER, REFERENCES, protocol='hw5')['bleu']['score']:.2f}",
        "Training time": "10.0 min",
        "Training tokens/s": "2,000",
        "Beam": "5",
        "Decoding time": "2.0 s",
        "Decoding words/s": "500",
    }
    assert (ode["BLEU"], ode["BLEU (hw5)"]) == ("100.00", "–")
    plots = ["training", "validation", "solver", "solver-times", "word-paths"]
    assert page.figures == [*plots, "attention-1", "attention-2"]
    assert page.text.index(SOURCES[2]) < page.text.index(SOURCES[3]) < page.text.index(SOURCES[0])
    assert expected["bleu"]["signature"] in page.text
    assert "--adjoint" in page.text
    assert "--dropout" not in page.text

    assert len(set(page.values("id"))) == len(page.values("id"))
    links = page.values("href") + page.values("xlink:href") + page.values("src")
    assert all(link.startswith(("#", "data:")) for link in links)


def test_users_text_stays_text(nodemt, tmp_path):
    name, lines = "_$a^$ <b>&|中", [AWKWARD, "bell\a $\\frac$"]
    write_run(tmp_path / name, "node " + AWKWARD, lines, lines, lines)
    page, (row,), warnings = report(nodemt, name)
    assert (row["Run"], row["Architecture"]) == (name, "node " + AWKWARD)
    assert not {"script", "b"} & {tag for tag, _ in page.elements}
    assert AWKWARD in page.text
    assert {name, r"$\frac$", "&amp;", "中文", "पानी", "مرحبا"} <= set(page.plotted)
    assert "warning" not in warnings
    saved = [link.split(",")[1] for link in page.values("href") if link.startswith("data:image/svg")]
    assert [ElementTree.fromstring(base64.b64decode(svg)).tag[-3:] for svg in saved] == ["svg"] * 13


def test_the_page_lists_problems_and_the_worst_lines(nodemt, tmp_path):
    write_run(tmp_path / "faulty", hypotheses=["The <u>girl reads 347 books.", *WEAKER[1:]])
    write_run(tmp_path / "sound")
    write_run(tmp_path / "unfinished", hypotheses=None)
    page, _, _ = report(nodemt, "faulty", "sound", "unfinished")
    text = " ".join(page.text.split())
    assert "Lines with problems Invented number Invented tag faulty 1 of 4 1 1 sound 0 of 4 0 0" in text
    assert "invented number: 347 invented tag: <u>" in text
    assert "u" not in {tag for tag, _ in page.elements}
    worst = text.partition("faulty: the worst lines by chrF")[2]
    assert worst.index(WEAKER[2]) < worst.index(WEAKER[3]) < worst.index(WEAKER[1])
    assert "sound: the lines with problems" not in text


def test_runs_with_missing_or_damaged_parts(nodemt, tmp_path):
    torn, bare, diverged = (
        write_run(tmp_path / name, hypotheses=None) for name in ("torn", "bare", "diverged")
    )
    with (torn / "train.jsonl").open("a") as log:
        log.write('{"update": 610, "lo')
    (torn / "translations.json").write_text('{"format": "nodemt-tra')
    for run, names in ((torn, ["valid"]), (bare, ["train", "valid"]), (diverged, ["valid"])):
        for name in names:
            (run / f"{name}.jsonl").unlink()
    values = [1e30, math.inf, math.nan, None]
    write_log(diverged / "train.jsonl", [{"update": n, "loss": x, "ppl": x} for n, x in enumerate(values, 1)])

    page, rows, warnings = report(nodemt, "torn", "bare", "diverged")
    assert [row["Training time"] for row in rows] == ["10.0 min", "–", "–"]
    assert "BLEU" not in rows[0]
    assert page.figures == ["training"]
    assert "train.jsonl, line 61" in warnings
    assert "leaves out the translations of torn" in warnings
    assert "Each run has no translations yet" in page.text
    assert report(nodemt, "bare")[0].figures == []


def test_different_test_sets_and_stale_translations_are_pointed_out(nodemt, tmp_path):
    for name, count in (("one/run", 4), ("two/run", 2)):
        run = write_run(tmp_path / name, "gru-gru", WEAKER[:count], REFERENCES[:count], SOURCES[:count])
    with (run / "train.jsonl").open("a") as log:
        log.write(json.dumps({"update": 700, "seconds": 700}) + "\n")
    page, rows, _ = report(nodemt, "one/run", "two/run", "two/../two/run")
    assert [(row["Run"], row["Test set"]) for row in rows] == [
        ("one/run", "1: test (4)"),
        ("two/run", "2: test (2)"),
    ]
    assert not any("best" in classes for classes in page.values("class"))
    assert "different test sets" in page.text
    assert "two/run has trained further" in page.text
    assert "one/run has trained further" not in page.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "checkpoints is not a folder"),
        (("empty",), "empty holds no run.json"),
        (("run", "--table", "table.xlsx"), "must end in one of"),
        (("newer",), "Upgrade nodemt"),
        (("run", "--output", "results"), "is a folder"),
        (("run", "--output", "results/references.txt"), "--force"),
        (("run", "--output", "run/train.jsonl", "--force"), "would overwrite the input"),
    ],
)
def test_mistakes_are_refused_and_nothing_is_written(nodemt, tmp_path, arguments, message):
    write_run(tmp_path / "run")
    (tmp_path / "empty").mkdir()
    (tmp_path / "newer").mkdir()
    (tmp_path / "newer/run.json").write_text('{"format": "nodemt-run", "version": 99}')

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    result = nodemt("report", *arguments)
    assert (result.code, files()) == (2, before)
    assert message in result.err


def test_a_missing_extra_names_its_install_command(nodemt, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = nodemt("report", "run")
    assert result.code == 2
    assert "pip install '.[report]'" in result.err


def test_the_page_is_readable_on_a_phone(nodemt, tmp_path, browser):
    lines = [AWKWARD, "word " * 60, "long" * 40]
    write_run(tmp_path / "a-run-with-a-long-name-of-its-own", "node-t-concat", lines, lines, lines)
    write_run(tmp_path / "run", hypotheses=WEAKER, seed=1)
    written, _, _ = report(nodemt, "a-run-with-a-long-name-of-its-own", "run")
    browser.open((tmp_path / "out/page.html").as_uri(), PHONE)
    browser.run('document.querySelectorAll("details").forEach((details) => details.open = true)')
    sizes = browser.run(
        """return [...document.querySelectorAll("svg text")].map((text) =>
            parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a)"""
    )
    assert len(sizes) == len([tag for tag, _ in written.elements if tag == "text"])
    assert min(sizes) >= 10
    right_edges = browser.run(
        """return [...document.querySelectorAll("tbody th, td, svg")]
            .map((node) => node.getBoundingClientRect().right)"""
    )
    assert max(right_edges) <= PHONE[0]
    assert browser.run("return document.documentElement.scrollWidth") <= PHONE[0]
    assert AWKWARD in browser.text("#translations")
    assert browser.run("return document.title").startswith("nodemt report: ")
    assert browser.errors == []


def describe(run, **fields):
    (run / "run.json").write_text(
        json.dumps(json.loads((run / "run.json").read_text()) | {"version": 2} | fields)
    )


def test_different_training_data_is_said_first(nodemt, tmp_path):
    for name, fingerprint in {"a": "1" * 64, "b": "1" * 64, "c": "2" * 64}.items():
        describe(write_run(tmp_path / name), fingerprint=fingerprint, training={"data": "data-bin"})
    page, _, warnings = report(nodemt, "a", "b", "c")
    note = "The runs had different training data: a, b on data-bin (fingerprint 11111111); c on data-bin"
    assert warnings.startswith(note)
    assert page.text.index(note) < page.text.index("BLEU")
    assert "training data" not in report(nodemt, "a", "b")[0].text
    describe(tmp_path / "b", training={"data": "data-bin", "finetune_from_model": "old.pt"})
    assert "fine-tuned from old.pt" in report(nodemt, "a", "b")[2]


def test_changes_on_resuming_are_shown_and_are_no_mere_seeds(nodemt, tmp_path):
    changed = [
        {"update": 200, "changed": {"lr": [0.004, 0.001], "code of mine.py": ["ab", "cd"], "torch": [1, 2]}}
    ]
    for seed, changes in enumerate([[], changed]):
        run = write_run(tmp_path / f"run{seed}")
        describe(run, version=3, changes=changes, code=None, training={"seed": seed, "lr": 0.001})
    page, _, _ = report(nodemt, "run0", "run1")
    changes = "--lr from 0.004 to 0.001, the code of mine.py, torch from 1 to 2"
    assert f"run1 was resumed at update 200 with changes: {changes}." in page.text
    assert "±" not in page.text


def test_results_from_before_further_training_keep_their_own_row_and_cost(nodemt, tmp_path):
    run = write_run(tmp_path / "run", hypotheses=WEAKER)
    with (run / "train.jsonl").open("a") as log:
        log.write(json.dumps({"update": 1200, "seconds": 1200}) + "\n")
    decoding = Decoding("test", 5, 1.0, 9, [], {}, "", Provenance({"checkpoint_best.pt": "a" * 64}))
    write_results(tmp_path / "results", run, SOURCES, REFERENCES, REFERENCES, decoding)
    old, new = report(nodemt, "run")[1]
    assert (old["Run"], old["Training time"]) == ("run (checkpoint unknown, update 600)", "10.0 min")
    assert (new["Run"], new["Training time"]) == ("run (checkpoint_best.pt, update 1,200)", "20.0 min")
    assert float(old["BLEU"]) < float(new["BLEU"])


def test_a_report_replaces_only_an_unedited_report(nodemt, tmp_path):
    write_run(tmp_path / "run", hypotheses=None).joinpath("train.jsonl").unlink()
    assert [nodemt("report", "run").code for _ in range(2)] == [0, 0]
    with Path("report.html").open("a") as page:
        page.write("<p>My notes")
    assert "--force" in nodemt("report", "run").err
    assert nodemt("report", "run", "--force").code == 0


def test_runs_that_differ_only_in_seed_get_their_mean_and_spread(nodemt, tmp_path):
    outputs = {"a1": REFERENCES, "a2": WEAKER, "a2-again": REFERENCES, "b3": WEAKER}
    for name, hypotheses in outputs.items():
        about = write_run(tmp_path / name, hypotheses=hypotheses) / "run.json"
        training = {"seed": int(name[1]), "save_dir": name, "lr": 0.1 if name < "b" else 0.2}
        about.write_text(json.dumps(json.loads(about.read_text()) | {"training": training}))
    weaker = score(WEAKER, REFERENCES, ["bleu"])["bleu"]["score"]
    spread = f"{(100 + weaker) / 2:.2f} ± {(100 - weaker) / math.sqrt(2):.2f}"
    _, _, row = nodemt("report", *outputs).out.split("\n\n")[1].splitlines()
    assert [cell.strip() for cell in row.split("|")[1:4]] == ["a1, a2", "2", spread]
    assert spread in Page(Path("report.html").read_text(encoding="utf-8")).text
    assert "±" not in nodemt("report", "a1", "b3").out
