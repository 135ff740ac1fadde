"""What the Makefiles would run, from make's dry runs."""

import re

import pytest


def folders(plan, flag="--save-dir"):
    return re.findall(rf"{flag} (\S+)", plan)


@pytest.fixture
def plan(make, fra_txt):
    return lambda *arguments: make("fra_eng", "-n", "tables", "DATA=fra.txt", "MODELS=A", *arguments)


def test_the_papers_recipe_has_twelve_models_and_four_attend_to_padding(make, fra_txt, grid_of, toy_data):
    def grid(*arguments):
        plan = make("fra_eng", "-n", "tables", "DATA=fra.txt", *arguments)
        return grid_of("fra_eng", re.search(r"nodemt_cli sweep \S+ ([^>]*)", plan)[1], toy_data)

    paper, fast = grid(), grid("RECIPE=fast")
    assert (len(paper), len(fast)) == (12, 13)
    assert re.findall(r"transformer-gru-(\w+)_attend-padding", str(paper)) == ["mean", "last", "max", "conv"]
    assert "attend-padding" not in str(fast)
    assert str(fast).count("transformer-quick") == 2
    assert str(fast).count("no-own-subwords") == 1


def test_standard_scores_come_from_the_grouped_split(make, fra_txt):
    plan = make("fra_eng", "-n", "standard", "DATA=fra.txt", "BEST=H", "RECIPE=fast")
    assert "arch=transformer-gru-max" in plan
    assert "--protocol" not in plan
    assert "--split random" not in plan
    assert "--vocab-before-split" not in plan


@pytest.mark.parametrize(
    "change", ["FLAGS=--lr 0.5", "PREPROCESS_FLAGS=--target-prefixes 'i am,he is'", "RECIPE=fast"]
)
def test_other_settings_get_another_run(plan, change):
    assert folders(plan(change)) != folders(plan())


def test_other_decoding_keeps_the_run_and_gets_other_results(plan, make):
    assert folders(plan()) == folders(plan("GENERATE_FLAGS=--beam 3"))
    before, after = (make("hw5_es_en", "-n", *more) for more in ([], ["GENERATE_FLAGS=--beam 3"]))
    assert folders(before) == folders(after)
    assert folders(before, "--results-path") != folders(after, "--results-path")


def test_threads_matter_only_under_a_time_limit(plan):
    assert folders(plan("THREADS=2")) == folders(plan())
    assert folders(plan("THREADS=2", "RECIPE=fast")) != folders(plan("RECIPE=fast"))


def test_data_is_known_by_its_contents(plan, fra_txt):
    before = folders(plan())
    moved = fra_txt.rename(fra_txt.with_name("Zoë's  pairs (1).txt"))
    assert folders(plan(f"DATA={moved.name}")) == before
    moved.write_bytes(moved.read_bytes().replace(b"calm", b"cold"))
    assert folders(plan(f"DATA={moved.name}")) != before


def test_an_edit_inside_a_data_folder_gets_another_run(make, write_splits, tmp_path):
    folder = write_splits(tmp_path / "corpus")
    before = folders(make("hw5_es_en", "-n", "DATA=corpus"))
    (folder / "test.en").write_text("Another reference.\n" * 4)
    assert folders(make("hw5_es_en", "-n", "DATA=corpus")) != before


def test_a_recipes_settings_matter_and_its_comments_do_not(plan, checkout, tmp_path):
    recipe = (checkout / "examples/fra_eng/paper.toml").read_text(encoding="utf-8")

    def with_edit(old, new):
        assert old in recipe
        (tmp_path / "mine.toml").write_text(recipe.replace(old, new), encoding="utf-8")
        return folders(plan(f"CONFIG={tmp_path / 'mine.toml'}"))

    assert with_edit("lr = 0.01", "# A note.\n\nlr = 0.01  # another") == folders(plan())
    assert with_edit("lr = 0.01", "lr = 0.02") != folders(plan())
    assert with_edit("max-len = 14", "max-len = 9") != folders(plan())


@pytest.mark.parametrize(
    ("target", "arch"),
    [("hw5", "node-t-concat"), ("fra-eng-standard", "gru-gru-attn"), ("multi30k-lstm-attn", "lstm-attn")],
)
def test_the_top_makefile_finds_data_where_it_was_typed(make, tmp_path, target, arch):
    (tmp_path / "corpus").mkdir()
    plan = make(None, "-n", target, "DATA=corpus")
    assert f"fetch.py '{tmp_path / 'corpus'}'" in plan
    assert re.findall(r"arch[ =]([\w-]+)", plan) == [arch]


@pytest.mark.parametrize(
    ("example", "mistake", "message"),
    [
        ("fra_eng", "DATA=missing", "DATA=missing does not exist"),
        ("fra_eng", "RECIPE=quick", "RECIPE is one of: fast paper"),
        ("fra_eng", "MODELS=A J", "There is no model J"),
        ("fra_eng", "WORK=my runs", "no spaces"),
        ("hw5_es_en", "ADJOINT=no", "ADJOINT is 1 or 0"),
        ("multi30k", "TGT=de", "two of de, en and fr"),
        ("multi30k", "SRC=cs", "two of de, en and fr"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(make, example, mistake, message):
    assert message in make(example, "-n", mistake, fails=True)
