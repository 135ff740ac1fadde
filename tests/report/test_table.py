"""`report --table`."""

import csv
import json
import shutil
import subprocess
from pathlib import Path
from statistics import mean, stdev

import pytest
from markdown_it import MarkdownIt
from running import succeed
from synthetic_runs import REFERENCES, SOURCES, WEAKER, write_run

from nodemt_cli.metrics import score
from nodemt_cli.report.curves import directions_plot
from nodemt_cli.report.runs import load_runs
from nodemt_cli.report.tables import leaders

AWKWARD = '=1+1 [a]*_\\input{x} & 50% #$~^<|>"`--ñč 中'
LINES = 5  # copies of the four sentences


def outputs(wrong):
    return (WEAKER * LINES)[:wrong] + (REFERENCES * LINES)[wrong:]


def write(name, wrong, arch="baseline", about={}, **training):  # noqa: B006
    run = write_run(Path(name).absolute(), arch, outputs(wrong), REFERENCES * LINES, SOURCES * LINES)
    described = json.loads((run / "run.json").read_text())
    described |= {"version": 2, "fingerprint": "1" * 64, "training": {"seed": 1} | training} | about
    (run / "run.json").write_text(json.dumps(described))


def rows_of(*folders):
    succeed("report", *folders, "--table", "table.csv")
    with Path("table.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def study(nodemt):
    for seed in (1, 2, 3):
        write(f"runs/a_seed-{seed}", 17 + seed, seed=seed)
        write(f"runs/b_seed-{seed}", 1 + seed, "node-t-concat", seed=seed)
        write(f"runs/c_seed-{seed}", (20, 19, 15)[seed - 1], seed=seed, lr=0.1)
    shutil.rmtree("runs/results")


def test_seeds_are_pooled_and_each_row_is_tested_against_the_first(study):
    a, b, c = rows_of("runs")
    scores = [score(outputs(wrong), REFERENCES * LINES)["bleu"] for wrong in (2, 3, 4)]
    values = [entry["score"] for entry in scores]
    assert [(row["System"], row["Seeds"]) for row in (a, b, c)] == [("a", "3"), ("b", "3"), ("c", "3")]
    assert (float(b["BLEU"]), float(b["BLEU SD"])) == pytest.approx((mean(values), stdev(values)), abs=1e-4)
    assert b["BLEU signature"] == scores[0]["signature"]
    assert a["BLEU p"] == ""
    assert float(b["BLEU p"]) < 0.05 < float(c["BLEU p"])
    assert (a["Training seconds"], a["Decoding seconds"], a["Solver evaluations"]) == ("600", "2", "")
    assert 22 < float(b["Solver evaluations"]) < 44
    assert "Notes" not in a
    assert not Path("report.html").exists()

    printed = succeed("report", "runs", "--table", "table.md", "--table", "table.tex").out
    assert printed == Path("table.md").read_text(encoding="utf-8")
    assert ["\\*" in line for line in printed.splitlines()[2:5]] == [False, True, False]
    assert rf"\textbf{{{mean(values):.2f} $\pm$ {stdev(values):.2f}}}\rlap" in Path("table.tex").read_text()
    assert [row["System"] for row in rows_of(*Path("runs").glob("c*"), "runs")] == ["c", "a", "b"]


def test_a_caveat_about_several_runs_is_given_once(nodemt):
    for name in "ab":
        write_run(Path(name).absolute(), hypotheses=None)
    write("c", 1)
    assert succeed("report", "a", "b").err.count("Each run has no translations yet") == 1
    assert succeed("report", "a", "b", "c").err.count("Each of a, b has no translations yet") == 1


def test_scores_that_print_alike_share_the_lead():
    assert leaders({0: 50.63, 1: 51.108, 2: 51.112}, "bleu") == {1, 2}
    assert leaders({0: 51.108, 1: 51.112}, "bleu") == set()
    assert leaders({0: 30.0, 1: 30.01}, "ter") == {0}


@pytest.mark.parametrize(
    ("other", "note"),
    [
        ({"about": {"fingerprint": "2" * 64}, "max_update": 600}, "different training data"),
        ({"max_minutes": 10}, "b had 600 updates and about 1,200,000 tokens (--max-minutes 10)"),
        ({"max_update": 600}, "Left out: b, since it repeats a seed."),
    ],
)
def test_every_format_says_what_makes_rows_hard_to_compare(nodemt, other, note):
    write("a", 3, max_update=600)
    write("b", 8, **other)
    assert note in rows_of("a", "b")[0]["Notes"]
    assert note in succeed("report", "a", "b", "--table", "t.tex").out
    assert note.replace("--", "-{}-") in Path("t.tex").read_text()


def test_a_run_that_stopped_early_had_another_budget(nodemt):
    for seed in (1, 2):
        write(f"a{seed}", 3, seed=seed, max_update=600)
    log = Path("a2/train.jsonl")
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:30]))
    assert "a2 had 300 updates" in rows_of("a1", "a2")[0]["Notes"]


def test_seeds_stay_together_when_a_timed_plan_chose_differently(nodemt):
    about = {"version": 3, "given": ["max_minutes", "seed"], "changes": []}
    for seed in (1, 2):
        write(f"run/{seed}", 3, about=about, seed=seed, max_minutes=10, lr=seed / 100)
    write("other", 3, about=about | {"given": ["lr", "max_minutes"]}, seed=3, max_minutes=10, lr=0.01)
    assert [row["Seeds"] for row in rows_of("run/1", "run/2", "other")] == ["2", "1"]


def test_seeds_stay_together_however_they_were_saved_or_compiled(nodemt):
    write("a1", 3, seed=1, keep_last_checkpoints=0, compile=False)
    write("a2", 4, seed=2, keep_last_checkpoints=5, compile=True)
    assert [row["Seeds"] for row in rows_of("a1", "a2")] == ["2"]


def test_results_folders_stand_for_their_runs_or_for_themselves(nodemt):
    write("run", 3)
    succeed("score", "--chrf-word-order", 2)
    shutil.copytree("results", "theirs", ignore=shutil.ignore_patterns("*.json"))
    Path("theirs/hypotheses.txt").write_bytes("\r\n".join(outputs(20)).encode("utf-16"))
    ours, theirs = rows_of("results", "theirs")
    assert (ours["System"], ours["Training seconds"], theirs["Training seconds"]) == ("results", "600", "")
    assert float(theirs["BLEU"]) == score(outputs(20), REFERENCES * LINES)["bleu"]["score"]
    assert (bool(ours["chrF++"]), bool(theirs["chrF++"])) == (True, False)
    assert len(rows_of("run", "results")) == 1
    assert "theirs" in succeed("report", "theirs").out
    shutil.rmtree("run")
    assert rows_of("results")[0]["chrF++"] == ours["chrF++"]


def test_names_stay_text(nodemt):
    write(AWKWARD, 3)
    assert rows_of(f"./{AWKWARD}")[0]["System"] == f"'{AWKWARD}"
    tokens = MarkdownIt().enable("table").parse(succeed("report", f"./{AWKWARD}", "--table", "t.tex").out)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert AWKWARD in ["".join(child.content for child in cell) for cell in cells]
    assert r"=1+1 {[}a{]}{*}\_\textbackslash{}input\{x\} \& 50\% \#\$" in Path("t.tex").read_text("utf-8")


def test_a_name_in_a_note_starts_no_heading(nodemt):
    write("# a", 3, about={"version": 3, "changes": [{"update": 9, "changed": {"lr": [1, 2]}}]})
    printed = succeed("report", "# a", "--table", "t.md").out
    assert "# a was resumed" in printed
    assert "<h1>" not in MarkdownIt().render(printed)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles(study):
    write("[1] " + AWKWARD, 3, max_update=9)
    succeed("report", "runs", "[1] " + AWKWARD, "--table", "table.tex")
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table}\end{document}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout


def test_each_direction_of_a_run_gets_its_own_validation_curves(nodemt):
    write("run", 3)
    assert not directions_plot(load_runs([Path("run")])).panels
    directions = {"es-gn": {"loss": 2, "chrf++": 20}, "gn-es": {"loss": 3}}
    Path("run/valid.jsonl").write_text(json.dumps({"update": 9, "loss": 2.5, "directions": directions}))
    titles = ["Validation loss, es-gn", "Validation chrF++, es-gn", "Validation loss, gn-es"]
    panels = directions_plot(load_runs([Path("run")])).panels
    assert all(title in panel for title, panel in zip(titles, panels, strict=True))
