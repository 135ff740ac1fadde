import itertools
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from results_folders import write_results

from nodemt_cli.core.errors import FormatError, InputError
from nodemt_cli.runs import results
from nodemt_cli.runs.results import AttentionMap, Decoding, Provenance, load_translations

DECODING = Decoding("test", 5, 2.0, 4, [AttentionMap(["a"], ["b"], [[1.0]])], {"a": [[0.0, 1.0], [1.0, 2.0]]})
BLEU = {"bleu": {"score": 12.5, "signature": "synthetic"}}


def save(folder, run, tag):
    if run:
        run.mkdir(parents=True, exist_ok=True)
    write_results(
        folder, run, *([f"{tag} {side}", ""] for side in ("source", "reference", "output")), DECODING
    )


def record(folder):
    results.record_scores(folder, results.folder_digest(folder), "standard", BLEU)


def test_runs_that_shared_a_folder_keep_their_own_results(tmp_path):
    folder = tmp_path / "results"
    save(folder, tmp_path / "a", "old")
    record(folder)
    (folder / "notes.txt").write_text("mine")
    save(folder, tmp_path / "b", "new")
    assert (folder / "hypotheses.txt").read_text() == "new output\n\n"
    assert (folder / "notes.txt").read_text() == "mine"
    assert not (folder / "scores.json").exists()
    (first,), (second,) = load_translations(tmp_path / "a"), load_translations(tmp_path / "b")
    assert (first.hypotheses, first.decoding, first.scores) == (
        ["old output", ""],
        DECODING,
        {"standard": BLEU},
    )
    assert (second.hypotheses, second.scores) == (["new output", ""], {})


def test_scores_count_only_for_the_text_they_were_computed_on(tmp_path):
    folder, run = tmp_path / "results", tmp_path / "run"
    save(folder, run, "old")
    record(folder)
    save(folder, run, "new")
    assert load_translations(run)[-1].scores == {}
    (folder / "hypotheses.txt").write_text("edited by hand\n\n")
    record(folder)
    assert load_translations(run)[-1].scores == {}
    assert json.loads((folder / "scores.json").read_text())["scales"] == {"standard": BLEU}


def test_a_moved_project_still_finds_its_run(tmp_path):
    save(tmp_path / "here/results", tmp_path / "here/run", "old")
    (tmp_path / "here").rename(tmp_path / "there")
    record(tmp_path / "there/results")
    assert load_translations(tmp_path / "there/run")[0].scores == {"standard": BLEU}


def test_a_kill_at_any_step_leaves_no_mixture_that_passes_for_whole(tmp_path, monkeypatch):
    folder = tmp_path / "results"
    save(folder, None, "old")
    record(folder)
    steps, snapshots = itertools.count(), []

    def with_snapshot(change):
        def changed(*arguments, **keywords):
            change(*arguments, **keywords)
            snapshots.append(shutil.copytree(folder, tmp_path / f"killed-{next(steps)}"))

        return changed

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, with_snapshot(getattr(os, name)))
        save(folder, None, "new")

    states = []
    for snapshot in snapshots:
        try:
            results.files_to_score(snapshot)
        except InputError:
            states.append("unfinished")
        else:
            names = ("sources.txt", "references.txt", "hypotheses.txt")
            (tag,) = {(snapshot / name).read_text().split()[0] for name in names}
            assert tag == "old" or not (snapshot / "scores.json").exists()
            states.append(tag)
    assert [state for state, _ in itertools.groupby(states)] == ["old", "unfinished", "new"]


def test_line_ends_inside_a_translation_shift_nothing(tmp_path):
    write_results(tmp_path, None, ["a", "b"], ["a", "b"], ["one\ntwo\r", "three"], DECODING)
    assert (tmp_path / "hypotheses.txt").read_bytes() == b"one two \nthree\n"


def test_a_run_that_cannot_be_written_only_warns(tmp_path, caplog):
    (tmp_path / "run" / results.RUN_TRANSLATIONS).mkdir(parents=True)  # permissions would not stop root
    save(tmp_path / "results", tmp_path / "run", "new")
    assert "report will lack" in caplog.text
    assert (tmp_path / "results/hypotheses.txt").read_text() == "new output\n\n"


def test_a_foreign_scores_file_is_left_alone(tmp_path, caplog):
    save(tmp_path, tmp_path / "run", "new")
    (tmp_path / "scores.json").write_text('{"mine": 1}')
    record(tmp_path)
    assert (tmp_path / "scores.json").read_text() == '{"mine": 1}'
    assert "not saved" in caplog.text
    assert load_translations(tmp_path / "run")[0].scores == {"standard": BLEU}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"version": 2', '"version": 99'),
        ("nodemt-translations", "nodemt-other"),
        ('"beam"', '"width"'),
        ('"new source",', ""),
        ("new output", "edited"),
    ],
)
def test_newer_foreign_or_damaged_translations_get_a_message_and_are_kept(tmp_path, caplog, old, new):
    save(tmp_path / "results", tmp_path, "new")
    path = tmp_path / results.RUN_TRANSLATIONS
    path.write_text(damaged := path.read_text().replace(old, new))
    with pytest.raises(FormatError, match="translations.json"):
        load_translations(tmp_path)
    save(tmp_path / "results", tmp_path, "newer")
    assert "report will lack" in caplog.text
    assert path.read_text() == damaged


def test_only_a_repeat_replaces_a_result(tmp_path):
    def save_with(hypothesis, **changes):
        decoding = replace(DECODING, **{"provenance": Provenance({"best.pt": "aa"})} | changes)
        write_results(tmp_path / "results", tmp_path, ["source"], ["reference"], [hypothesis], decoding)

    save_with("first")
    record(tmp_path / "results")
    save_with("greedy", beam=1)
    save_with("euler", flags="--ode-solver euler")
    save_with("retrained", provenance=Provenance({"best.pt": "bb"}))
    save_with("glossary", provenance=Provenance({"best.pt": "aa"}, {"terms.csv": "cc"}))
    save_with("first", provenance=Provenance({"elsewhere/best.pt": "aa"}), seconds=9.0)
    kept = load_translations(tmp_path)
    assert [result.hypotheses[0] for result in kept] == ["greedy", "euler", "retrained", "glossary", "first"]
    assert [result.scores for result in kept] == [{}, {}, {}, {}, {"standard": BLEU}]
    assert kept[-1].decoding.seconds == 9


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
def test_stored_results_open_whole_and_outlast_a_new_one(tmp_path, version):
    shutil.copytree(Path(__file__).parents[1] / "stored" / version, tmp_path, dirs_exist_ok=True)
    run, folder = tmp_path / "checkpoints", tmp_path / "results"
    stored, scores = (json.loads((run / f"translations{kind}.json").read_text()) for kind in ("", ".scores"))
    assert results.describe_origin(folder) == ""
    save(folder, run, "new")
    old, new = load_translations(run)
    assert [old.sources, old.references, old.hypotheses] == [
        stored[key] for key in ("sources", "references", "hypotheses")
    ]
    assert old.scores == scores["scales"]
    assert [vars(attention) for attention in old.decoding.attention] == stored["decoding"]["attention"]
    assert old.decoding.word_paths == stored["decoding"]["word_paths"]
    assert old.updates == new.updates > 0
