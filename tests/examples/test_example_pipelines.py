"""Each example from its corpus to its tables, with a few updates on synthetic text."""

import gzip
import json
import shutil

SHORT = "GENERATE_FLAGS=--max-len-a 0 --max-len-b 4"


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def read(path):
    return json.loads(
        path.read_text(encoding="utf-8").splitlines()[-1] if path.suffix == ".jsonl" else path.read_bytes()
    )


def rows(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    titles, _, *body = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(titles, cells, strict=True)) for cells in body]


def test_fra_eng_sets_our_scores_beside_the_papers_and_restarts_where_it_stopped(make, fra_txt, tmp_path):
    arguments = ("fra_eng", "tables", "DATA=fra.txt", "MODELS=G", "FLAGS=--max-update 2")
    make(*arguments)
    run = only(tmp_path / "work", "paper-*/transformer-gru-last*")
    scores = read(run / "results/scores.json")["scales"]["fra-eng"]
    table = (tmp_path / "work/tables-paper.md").read_text(encoding="utf-8")
    assert (
        f"| {scores['rouge1']['fmeasure']:.3f} (0.197) | {scores['rouge1']['precision']:.3f} (0.248) |"
        in table
    )
    assert f"| {scores['rouge2']['recall']:.3f} (0.097) |" in table
    assert len((run / "results/references.txt").read_text(encoding="utf-8").splitlines()) == 2
    assert read(run / "run.json")["model"]["attend_padding"]
    assert not (run / "valid.jsonl").exists()

    shutil.rmtree(run / "results")
    seeds = make("fra_eng", "seeds", *arguments[2:], "REPEATED=G", "SEEDS=1")
    assert f" {scores['rouge1']['fmeasure']:.3f} |" in seeds
    log = (run / "sweep.log").read_text(encoding="utf-8")
    assert (log.count("$ nodemt train"), log.count("$ nodemt generate")) == (1, 2)


def test_fra_eng_draws_every_epoch_of_the_fast_recipe(make, fra_txt, tmp_path):
    make(
        "fra_eng",
        "figure",
        "DATA=fra.txt",
        "RECIPE=fast",
        "EPOCHS=2",
        "FLAGS=--hidden-size 16 --batch-size 1",
    )
    assert (tmp_path / "work/figure3-fast.png").read_bytes().startswith(b"\x89PNG")
    last = read(only(tmp_path / "work", "figure-*/valid.jsonl"))
    lines = [line.split() for line in (tmp_path / "work/figure3-fast.md").read_text().splitlines()[4:]]
    assert [row[1] for row in lines] == ["1", "2"]
    assert all(float(row[3]) > 0 for row in lines)
    assert lines[1][5] == f"{last['rouge1']:.3f}"


def test_hw5_downloads_and_scores_the_papers_recipe_on_both_scales(make, server, write_splits, tmp_path):
    served, url = server
    shutil.make_archive(served / "a5", "zip", tmp_path, write_splits(tmp_path / "en_es_data").name)
    out = make("hw5_es_en", f"URL={url}a5.zip", "RECIPE=paper", "ADJOINT=1", "FLAGS=--max-update 1", SHORT)
    run = only(tmp_path / "work", "node-t-concat-adjoint-*")
    model = read(run / "run.json")["model"]
    assert (model["adjoint"], model["ode_solver"]) == (True, "dopri5")
    standard, course = (read(only(run, f"test-*/{name}.json"))["bleu"] for name in ("standard", "hw5"))
    assert standard["signature"] != course["signature"]
    (row,) = rows(out)
    assert (row["BLEU"], row["BLEU (hw5)"]) == (f"{standard['score']:.2f}", f"{course['score']:.2f}")


def test_multi30k_downloads_and_compares_at_equal_updates(make, server, write_splits, tmp_path):
    served, url = server
    for path in write_splits(
        tmp_path / "plain", ("train", "val", "test_2016_flickr"), ("fr", "de")
    ).iterdir():
        (served / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    small = ("PREPROCESS_FLAGS=--vocab-size 350", "MINUTES=0.005", SHORT)
    make("multi30k", "-j2", "equal-updates", f"URL={url}", "SRC=fr", "TGT=de", *small)
    ode = read(only(tmp_path / "work", "ode-transformer-tiny-*/train.jsonl"))
    plain = read(only(tmp_path / "work", "*/transformer-tiny-equal-updates-*/train.jsonl"))
    assert (plain["update"], plain["tokens"]) == (ode["update"], ode["tokens"])
    first, second = rows((tmp_path / "work/equal-updates-fr-de.md").read_text(encoding="utf-8"))
    assert first["Updates"] == second["Updates"] == f"{ode['update']:,}"
    assert 0 < float(second["p"]) <= 1


def test_domain_scores_three_models_on_both_domains(make, write_splits, toy_text, toy_run, tmp_path):
    write_splits(tmp_path / "my field")
    variables = [f"DATA={toy_text}", "MEMORY=my field/train", f"MODEL={toy_run}", "FLAGS=--max-update 1"]
    out = make(None, "domain", *variables, SHORT)
    mixed = only(tmp_path / "work", "mixed-*")
    assert "mixed_chrf" in read(mixed / "valid.jsonl")
    assert sorted(len(path.read_text().splitlines()) for path in mixed.glob("on-*/*/references.txt")) == [
        4,
        30,
    ]
    rows = [line.strip("| ").split(" | ") for line in out.splitlines()[-3:]]
    assert [row[0] for row in rows] == ["original", "fine-tuned", "mixed"]
    assert float(rows[0][4]) > 50 > float(rows[0][2])
