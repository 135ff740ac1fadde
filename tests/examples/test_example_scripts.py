import gzip
import json
import runpy
import zipfile

import pytest

from nodemt_cli.core.errors import InputError


@pytest.fixture
def script(checkout, monkeypatch):
    monkeypatch.syspath_prepend(checkout / "examples")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda name: runpy.run_path(str(checkout / "examples" / name))


@pytest.fixture
def fetch(script, tmp_path):
    """Fetches fra.txt, and gives every file that is then under the work folder."""
    work = tmp_path / "work"

    def run(source):
        try:
            script("fetch.py")["fetch"](str(source), work / "corpus", ["fra.txt"])
        except InputError:
            assert not list(work.glob("*"))
            raise
        return {path.relative_to(work).as_posix(): path.read_bytes() for path in work.rglob("*.txt")}

    return run


def zip_up(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("member", ["fra.txt", "fra-eng/fra.txt", "../fra.txt"])
def test_a_member_is_saved_under_our_name_and_clutter_is_left(fetch, server, tmp_path, member):
    served, url = server
    zip_up(served / "pairs.zip", {member: "pairs", "__MACOSX/fra-eng/._fra.txt": "x", "../other.txt": "x"})
    assert fetch(f"{url}pairs.zip") == {"corpus/fra.txt": b"pairs"}
    assert len(list(tmp_path.rglob("*.txt"))) == 1


@pytest.mark.parametrize("source", ["mine.zip", "mine.tsv", "plain", "packed"])
def test_every_local_form_gives_the_same_file(fetch, tmp_path, source):
    zip_up(tmp_path / "mine.zip", {"fra.txt": "pairs"})
    for name, content in (
        ("mine.tsv", b"pairs"),
        ("plain/fra.txt", b"pairs"),
        ("packed/fra.txt.gz", gzip.compress(b"pairs")),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert fetch(tmp_path / source) == {"corpus/fra.txt": b"pairs"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing.zip", "Cannot download .*404.*DATA=PATH"),
        ("short.zip", "damaged or cut short"),
        ("", "damaged or cut short"),
        ("other.zip", "0 files named fra.txt"),
        ("twice.zip", "2 files named fra.txt"),
    ],
)
def test_a_bad_download_leaves_nothing(fetch, server, name, message):
    served, url = server
    zip_up(served / "other.zip", {"spa.txt": "pairs"})
    whole = zip_up(served / "twice.zip", {"old/fra.txt": "pairs", "new/fra.txt": "pairs"}).read_bytes()
    (served / "short.zip").write_bytes(whole[:60])
    (served / "fra.txt.gz").write_bytes(gzip.compress(b"pairs")[:-6])
    with pytest.raises(InputError, match=message):
        fetch(url + name)


def test_a_folder_without_a_file_is_told_which(fetch, tmp_path):
    with pytest.raises(InputError, match="has no fra.txt"):
        fetch(tmp_path)


def test_an_epochs_loss_is_weighted_by_tokens(script):
    log = [(1, 30, 4.0), (1, 40, 2.0), (2, 80, 1.0)]
    records = [{"epoch": epoch, "tokens": tokens, "loss": loss} for epoch, tokens, loss in log]
    assert script("fra_eng/figure.py")["loss_by_epoch"](records) == {1: 3.5, 2: 1.0}


def test_a_row_of_table_2(script, tmp_path):
    run, rouge = tmp_path / "gru-gru_layers-2_seed-1", {"fmeasure": 0.5, "precision": 0.4, "recall": 0.6}
    (run / "results").mkdir(parents=True)
    for name, record in {
        "run.json": {"parameters": 5_100_000, "arch": "gru-gru", "model": {"layers": 2}},
        "train.jsonl": {"seconds": 90, "cpu_seconds": 150},
        "results/scores.json": {"scales": {"fra-eng": {"rouge1": rouge}}},
    }.items():
        (run / name).write_text(json.dumps(record))
    text = script("fra_eng/tables.py")["tables"]([run])
    assert "Table 1" not in text
    assert text.endswith(
        "| 2 | `gru-gru_layers-2` | 5.100 M (5.637 M) | 0.500 (0.559) | 0.400 (0.538) | 0.600 (0.592) "
        "| -0.059 | 1.5 | 2.5 |"
    )
