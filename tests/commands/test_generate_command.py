import json
import math
import os
import pickle
import pty
import random
import select
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
import toy
from running import succeed

from nodemt_cli import __version__
from nodemt_cli.core.files import checksum
from nodemt_cli.core.replacing import RECEIPTS
from nodemt_cli.decoding import batch_decoder
from nodemt_cli.runs.results import describe_origin, load_translations

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture
def generate(nodemt, toy_run):
    def generate(*flags, lines=None, path=toy_run, code=0):
        given = [] if lines is None else ["--input", "-"]
        stdin = "".join(f"{line}\n" for line in lines or []).encode()
        outcome = nodemt("generate", "--path", path, *given, *flags, stdin=stdin)
        assert outcome.code == code, outcome.err
        return outcome

    return generate


@pytest.fixture
def test_lines(toy_text):
    return (toy_text / "test.es").read_text().splitlines()


def as_records(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_a_split_goes_to_results_with_its_raw_text_and_reaches_the_report(
    generate, toy_data, toy_text, toy_run
):
    shutil.copytree(toy_run, "run")
    assert generate(toy_data, path="run").out == ""
    assert Path("results/references.txt").read_text() == (toy_text / "test.en").read_text()
    assert Path("results/sources.txt").read_text() == (toy_text / "test.es").read_text()
    bleu = json.loads(succeed("score", "--json").out)["bleu"]["score"]
    assert bleu > 60
    assert f"{bleu:.2f}" in succeed("report", "run", "--output", "page.html").out
    assert "cuatro" in Path("page.html").read_text()


def test_the_report_tells_of_search_options_that_are_not_the_defaults(generate, toy_data, toy_run):
    shutil.copytree(toy_run, "run")
    generate(toy_data, "--fast", "--lenpen", 0.5, "--beam", 2, path="run")
    succeed("report", "run", "--output", "page.html")
    assert "run was decoded with --lenpen 0.5 --fast." in Path("page.html").read_text()


def test_results_record_what_made_them_and_stand_side_by_side(generate, toy_data, toy_run):
    shutil.copytree(toy_run, "run")
    shutil.copy("run/checkpoint_120.pt", "run/other.pt")
    for path, *flags in (["run"], ["run/other.pt"], ["run/checkpoint_120.pt"], ["run", "--batch-size", 7]):
        generate(toy_data, "--beam", 1, *flags, path=path)
    generate(toy_data, "--beam", 1, "--ode-solver", "euler", path="run")

    made = json.loads(Path("results/origin.json").read_text())["provenance"]
    assert made["checkpoints"] == {"run/checkpoint_best.pt": checksum(toy_run / toy.BEST.name)}
    assert made["fingerprint"] == json.loads((toy_data / "data.json").read_text())["fingerprint"]
    assert made["options"]["ode_solver"] == "euler"
    assert made["nodemt"] == __version__
    assert describe_origin(Path("results")).endswith(
        "run/checkpoint_best.pt with --beam 1 --ode-solver euler."
    )
    succeed("score", "--ter")
    assert "ter" in load_translations(Path("run"))[-1].scores["standard"]
    rows = succeed("report", "run").out.splitlines()[2:]
    assert [row.split("|")[1].strip() for row in rows] == [
        "run (checkpoint_120.pt)",
        "run (checkpoint_best.pt)",
        "run (checkpoint_best.pt, --ode-solver euler)",
    ]
    assert checksum(toy_run / "checkpoint_120.pt")[:8] in Path("report.html").read_text()


def test_only_unedited_output_is_replaced_without_force(generate, toy_data, toy_run):
    Path("test.en").write_text("my reference\n")
    assert "--force" in generate("--output", "test.en", lines=["uno"], code=2).err
    assert Path("test.en").read_text() == "my reference\n"
    generate("--output", "test.en", "--force", lines=["uno"])
    generate("--output", "test.en", lines=["dos"])
    assert Path("test.en").read_text() == "two\n"
    Path("test.en").write_text("two, corrected\n")
    assert "was changed" in generate("--output", "test.en", lines=["dos"], code=2).err

    alone = shutil.copy(toy_run / toy.BEST.name, "alone.pt")
    generate(toy_data, "--beam", 1, path=alone)
    Path("results/hypotheses.txt").write_text("corrected\n")
    assert "--force" in generate(toy_data, "--beam", 1, path=alone, code=2).err
    generate(toy_data, "--beam", 1, "--force", path=alone)


def test_batch_size_order_and_window_change_nothing(generate, test_lines):
    expected = dict(zip(test_lines, generate(lines=test_lines).out.splitlines(), strict=True))
    random.Random(0).shuffle(test_lines)
    assert generate("--batch-size", 1, lines=test_lines).out.splitlines() == [expected[x] for x in test_lines]


def test_unknown_words_are_spelled_or_copied(generate):
    assert generate(lines=["uno Zmkabba dos"]).out.split()[1].startswith("Z")
    assert generate("--replace-unk", lines=["uno Zmkabba dos"]).out == "one Zmkabba two\n"


def test_what_stays_untranslated_is_reported_by_line(generate):
    outcome = generate(lines=["uno", "dos Привет"])
    assert outcome.err.startswith('warning: Line 2: "Привет"')
    assert outcome.err.count("\n") == 1


def test_blank_lines_stay_blank_and_none_is_lost(generate):
    lines = generate("--input", CASES / "input/gaps.es").out.split("\n")[:-1]
    assert [bool(line) for line in lines] == [True, False, False, True, True, True, True]
    assert generate(lines=["uno", "", ""]).out == "one\n\n\n"
    assert generate(lines=[]).out == ""


def test_a_long_line_is_translated_in_pieces(generate):
    outcome = generate("--input", CASES / "input/long.es", "--as-is")
    assert outcome.out.count("\n") == 3
    assert "Line 2 has" in outcome.err
    assert "pieces" in outcome.err
    flags = ["--max-source-len", 2, "--print-alignment"]
    (record,) = as_records(generate(*flags, lines=["uno dos tres cuatro cinco"]))
    assert (record["text"], record["hypotheses"][0]["alignment"]) == (
        "one two three four five",
        [0, 1, 2, 3, 4],
    )


def test_the_three_formats_agree(generate):
    flags, lines = ["--nbest", 2], ["uno dos", ""]
    text = generate(*flags, lines=lines).out.splitlines()
    first, blank = as_records(generate(*flags, "--format", "jsonl", lines=lines))
    fairseq = generate(*flags, "--format", "fairseq", "--print-alignment", lines=lines).out.splitlines()
    assert text == [hypothesis["text"] for hypothesis in first["hypotheses"]] + ["", ""]
    assert first["score"] > first["hypotheses"][1]["score"]
    assert (blank["id"], blank["text"]) == (1, "")
    score = f"{first['score'] / math.log(2):.4f}"
    assert fairseq[:3] == ["S-0\tuno dos", f"H-0\t{score}\tone two", f"D-0\t{score}\tone two"]
    assert len(fairseq[3].split()) == 4
    assert fairseq[4] == "A-0\t0-0 1-1"


def test_length_and_repetition_limits(generate):
    assert len(generate("--max-len-b", 2, lines=["uno dos tres cuatro"]).out.split()) == 2
    assert len(generate("--min-len", 3, lines=["uno"]).out.split()) >= 3
    assert generate("--replace-unk", lines=["uno uno"]).out == "one one\n"
    assert generate("--replace-unk", "--no-repeat-ngram-size", 1, lines=["uno uno"]).out.count("one") == 1


def test_sampling_and_temperature(generate):
    def samples(*flags):
        return set(generate("--sampling", "--nbest", 8, *flags, lines=["uno dos tres"]).out.splitlines())

    assert len(samples("--temperature", 3)) > 4
    assert (
        samples("--temperature", 0.01)
        == samples("--temperature", 3, "--sampling-topk", 1)
        == {"one two three"}
    )


def test_score_reference_gives_the_searchs_score(generate, toy_data):
    Path("ref").write_text("one two\nsix six six\n")
    right, wrong = as_records(generate("--score-reference", "--ref", "ref", lines=["uno dos"] * 2))
    assert right["score"] == pytest.approx(
        as_records(generate("--format", "jsonl", lines=["uno dos"]))[0]["score"], abs=1e-5
    )
    assert wrong["score"] < right["score"] - 1
    assert len(as_records(generate(toy_data, "--score-reference"))) == 30
    assert not Path("results").exists()
    assert (
        "has 1 lines, but ref has 2"
        in generate("--score-reference", "--ref", "ref", lines=["uno"], code=2).err
    )


def test_an_ensemble_averages_probabilities(generate, train, toy_run, toy_subwords):
    train("--max-update", 2, arch="gru-gru")
    Path("ref").write_text("one two\n")

    def probabilities(path):
        (record,) = as_records(generate("--score-reference", "--ref", "ref", lines=["uno dos"], path=path))
        return torch.tensor(record["hypotheses"][0]["token_scores"]).exp()

    both = f"{toy.BEST}:{toy_run}"
    torch.testing.assert_close(probabilities(both), (probabilities(toy.BEST) + probabilities(toy_run)) / 2)
    assert generate(lines=["uno dos"], path=both).out == "one two\n"
    assert "need attention" in generate("--replace-unk", lines=["uno"], path=toy.BEST, code=2).err
    train("--max-update", 1, "--force", arch="gru-gru", data=toy_subwords)
    assert "must share" in generate(lines=["uno"], path=both, code=2).err


def test_average(nodemt, generate, train, toy_run):
    succeed("average", toy_run, "--last", 2, "--output", "mean.pt")
    first, second = (toy.weights(toy_run / f"checkpoint_{update}.pt") for update in (120, 150))
    torch.testing.assert_close(
        toy.weights("mean.pt"), {name: (first[name] + second[name]) / 2 for name in first}
    )
    assert generate(lines=["uno dos"], path="mean.pt").out == "one two\n"
    succeed("average", toy_run, "--output", "mean.pt", "--force")
    train("--max-update", 1, arch="baseline")
    assert "cannot be averaged" in nodemt("average", toy.LAST, "mean.pt", "-o", "new.pt").err
    assert "--force" in nodemt("average", toy_run, "-o", toy.LAST).err
    assert "--keep-last-checkpoints" in nodemt("average").err


def test_another_corpus_gives_right_translations_or_a_refusal(
    generate, toy_run, toy_data, toy_subwords, toy_text
):
    alone = shutil.copy(toy_run / toy.BEST.name, "alone.pt")
    own, foreign = (generate(data, "--format", "text", path=alone).out for data in (toy_data, toy_subwords))
    assert own == foreign
    succeed("preprocess", *toy.preprocess_flags(toy_text)[4:], "-s", "en", "-t", "es")
    assert "translates es to en, but data-bin is en to es" in generate(path=alone, code=2).err


class RunsCode:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path, record: path.write_bytes(path.read_bytes()[:5000]), "truncated"),
        (lambda path, record: path.write_bytes(b""), "truncated"),
        (lambda path, record: path.write_text("some text"), "not a nodemt checkpoint"),
        (lambda path, record: path.write_bytes(pickle.dumps(RunsCode())), "not a nodemt checkpoint"),
        (lambda path, record: torch.save(record | {"extra": RunsCode()}, path), "not a nodemt checkpoint"),
        (lambda path, record: torch.save({"model": record["weights"]}, path), "not a nodemt checkpoint"),
        (lambda path, record: torch.save(record | {"version": 99}, path), "Upgrade nodemt"),
        (lambda path, record: torch.save(record | {"source": {}}, path), "damaged"),
        (lambda path, record: torch.save(record | {"arch": "mine"}, path), "--user-dir"),
        (lambda path, record: path.unlink(), "Run 'nodemt train' first"),
    ],
)
def test_a_bad_checkpoint_gets_a_clear_message(generate, toy_run, spoil, message):
    path = Path(shutil.copy(toy_run / toy.BEST.name, "bad.pt"))
    spoil(path, torch.load(path, weights_only=True))
    error = generate(lines=["uno"], path=path, code=2).err
    assert message in error
    assert "bad.pt" in error
    assert error.count("\n") == 1
    assert not Path("ran").exists()


def test_files_that_generate_did_not_write_are_kept(generate, toy_data, toy_run):
    Path("references.txt").write_text("mine\n")
    assert "would be lost" in generate(toy_data, "--results-path", ".", code=2).err
    shutil.copytree(toy_run, toy.RUN)
    assert "belongs to a run" in generate("--output", toy.LAST, lines=["uno"], path=toy.RUN, code=2).err


def test_output_is_whole_or_untouched_and_never_an_input(generate):
    Path("in.es").write_text("uno\n")
    generate("--input", "in.es", "--output", "out.en")
    with mock.patch.object(batch_decoder, "beam_search", side_effect=MemoryError):
        assert "Lower --beam" in generate("--input", "in.es", "--output", "out.en", code=2).err
    assert "would overwrite the input" in generate("--input", "in.es", "--output", "./in.es", code=2).err
    files = {path.name: path.read_text() for path in Path().iterdir() if path.name != RECEIPTS}
    assert files == {"in.es": "uno\n", "out.en": "one\n"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--beam", 10**6], "--beam must be at most 1000"),
        (["--nbest", 6], "Raise --beam"),
        (["--sampling-topk", 2], "only apply with --sampling"),
        (["--device", "tpu"], "--device tpu is not available"),
        (["--format", "text", "--print-alignment"], "cannot show"),
    ],
)
def test_mistaken_flags(generate, flags, message):
    assert message in generate(*flags, lines=["uno"], code=2).err


def read_until(descriptor, ending):
    seen = b""
    while not seen.endswith(ending):
        assert select.select([descriptor], [], [], 120)[0], seen
        assert (more := os.read(descriptor, 1024)), seen
        seen += more
    return seen


def test_interactive_answers_each_line_of_a_pipe_and_ends_quietly_when_it_closes(toy_run):
    command = [sys.executable, "-m", "nodemt_cli", "interactive", "--path", toy_run]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        for line, answer in [(b"uno dos\n", b"one two\n"), (b"\n", b"\n"), (b"seis\n", b"six\n")]:
            process.stdin.write(line)
            assert read_until(process.stdout.fileno(), b"\n") == answer
        process.stdout.close()
        process.stdin.write(b"uno\n")
        process.stdin.close()
        assert process.stderr.read() == b""


def test_interactive_at_a_prompt(toy_run):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "nodemt_cli", "interactive", "--path", toy_run]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        read_until(ours, b"es> ")
        os.write(ours, b"tres uno\n")
        assert b"three one" in read_until(ours, b"es> ")
        os.write(ours, b"\x04")
    assert process.returncode == 0


@pytest.mark.parametrize(
    "source", [["--input", "text.es"], ["--input", "-"], []], ids=["file", "pipe", "split"]
)
def test_shards_join_into_the_whole_output(nodemt, toy_run, toy_data, source):
    text = b"uno dos\n\ntres\nuno dos\ncuatro cinco\nseis\nuno dos\n"
    Path("text.es").write_bytes(text)
    flags = [
        "generate",
        *(source or [toy_data]),
        "--path",
        toy_run,
        "--sampling",
        "--temperature",
        3,
        "--format",
        "jsonl",
    ]

    def lines(*more):
        records = map(json.loads, succeed(*flags, *more, stdin=text).out.splitlines())
        return [(record["id"], record["text"]) for record in records]

    shards = [lines("--num-shards", 3, "--shard-id", shard) for shard in range(3)]
    assert not Path("results").exists()
    assert [line for shard in shards for line in shard] == lines()
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@pytest.mark.parametrize("flags", ["--num-shards 2", "--num-shards 2 --shard-id 2", "--shard-id 1"])
def test_a_shard_must_be_named_and_exist(nodemt, flags):
    assert "give a --shard-id from 0 to" in nodemt("generate", *flags.split()).err
