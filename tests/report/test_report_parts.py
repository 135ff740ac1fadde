import numpy as np
import pytest
from synthetic_runs import REFERENCES, WEAKER, write_log, write_run

from nodemt_cli.report.curves import MAX_POINTS, epochs_at, series, validation_plot
from nodemt_cli.report.formats import Column, as_markdown
from nodemt_cli.report.model_plots import project
from nodemt_cli.report.runs import by_test_set, load_runs, systems_of, with_scores
from nodemt_cli.report.sentences import pick_examples
from nodemt_cli.report.tables import summary_table
from nodemt_cli.runs import results


def test_the_projection_keeps_the_distances_of_paths_in_a_plane():
    rng = np.random.default_rng(0)
    plane = np.linalg.qr(rng.normal(size=(16, 2)))[0].T
    paths = rng.normal(size=(5, 7, 2)) @ plane + 3
    flat, shares = project(paths)
    distances = [np.linalg.norm(points - points[0, 0], axis=-1) for points in (flat, paths)]
    assert distances[0] == pytest.approx(distances[1])
    assert shares.sum() == pytest.approx(1)


def test_words_that_stand_still_in_one_dimension_can_be_projected():
    flat, shares = project(np.ones((1, 2, 1)))
    assert (flat.tolist(), shares.tolist()) == ([[[0, 0], [0, 0]]], [0, 0])


def test_a_long_log_is_averaged_without_bending_it():
    xs, ys = series([{"update": n, "loss": 2 * n} for n in range(5000)], "update", "loss")
    assert len(xs) == MAX_POINTS
    assert ys == pytest.approx(2 * xs)


def test_validations_within_an_epoch_stand_apart(tmp_path):
    (run,) = load_runs([write_run(tmp_path / "run", hypotheses=None)])
    assert epochs_at(run, np.array([100, 200, 500])).tolist() == [0.5, 1, 2.5]


def test_an_unfinished_epoch_is_not_stretched_to_its_end(tmp_path):
    def run_logging(*ends):
        records = [{"update": update, "epoch": epoch, "loss": 1} for epoch, update in enumerate(ends, 1)]
        write_log(tmp_path / "train.jsonl", records)
        write_log(tmp_path / "valid.jsonl", records)
        return load_runs([tmp_path])[0]

    assert epochs_at(run_logging(100, 200, 214), np.array([200, 214])) == pytest.approx([2, 2.14])
    assert epochs_at(run_logging(100, 200, 303), np.array([303])) == pytest.approx([3])
    assert "Epochs" in validation_plot([run_logging(100, 114)]).panels[0]
    assert "Epochs" not in validation_plot([run_logging(14)]).panels[0]


def test_updates_repeated_after_a_resume_count_once(tmp_path):
    updates = [1, 2, 3, 4, 3, 4, 5]
    write_log(tmp_path / "train.jsonl", [{"update": n, "loss": line} for line, n in enumerate(updates)])
    assert [record["loss"] for record in load_runs([tmp_path])[0].train] == [0, 1, 4, 5, 6]


def test_one_run_leads_with_its_worst_sentence_and_marks_wrong_words(tmp_path):
    (group,) = by_test_set(systems_of(load_runs([write_run(tmp_path / "run", hypotheses=WEAKER)])))
    worst, *_ = examples = pick_examples(group)
    assert [example.line for example in examples] == [3, 4, 1, 2]
    assert [text for text, differs in worst.outputs[0].pieces if differs] == [
        "Morning",
        "at",
        "you",
        "sister.",
    ]
    assert "".join(text for text, _ in worst.outputs[0].pieces) == WEAKER[2]


def test_recorded_scores_are_shown_and_the_lowest_ter_is_best(tmp_path):
    folder, runs = tmp_path / "results", []
    for name, hypotheses, ter in (("weak", WEAKER, 30), ("strong", REFERENCES, 1)):
        runs.append(write_run(tmp_path / name, hypotheses=hypotheses))
        results.record_scores(folder, results.folder_digest(folder), "standard", {"ter": {"score": ter}})
    columns = {
        column.title: column
        for column in summary_table(
            systems_of([with_scores(run, ["bleu", "chrf"]) for run in load_runs(runs)])
        )
    }
    assert columns["TER"].cells == ["30.00", "1.00"]
    assert columns["TER"].best == columns["BLEU"].best == {1}


def test_markdown_lines_up_in_a_terminal_and_holds_no_control_characters():
    columns = [Column("Run", ["中文", "a_b\x1b\n"], numeric=False), Column("BLEU", ["1.00", "10.00"])]
    assert as_markdown(columns).splitlines() == [
        "| Run   |  BLEU |",
        "| ----- | ----: |",
        "| 中文  |  1.00 |",
        "| a_b�  | 10.00 |",
    ]
