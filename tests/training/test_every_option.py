"""Every training option, given on the command line, has the effect that it should."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
import toy
from plain_models import BOS, EOS, PLAIN_MODELS, index
from pytest import approx
from running import overridable, succeed

import nodemt_cli
from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.core.options import describe
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.training.options import TrainOptions

# No two are equally long, so a count of tokens tells which pairs an update read. The names are rare words.
SOURCES = [
    "uno",
    "dos Zab",
    "tres uno dos",
    "cuatro tres cuatro uno",
    "dos Zbba cuatro tres tres",
    "uno dos tres cuatro dos uno",
]
TARGETS = [toy.translate(line) for line in SOURCES]
REFERENCES = [line.replace(" ", "  ", 1) for line in TARGETS]  # the hw5 scale counts a double space
PAIRS = [(source.split(), target.split()) for source, target in zip(SOURCES, TARGETS, strict=True)]
TOKENS = sum(len(target) + 1 for _, target in PAIRS)

# One update on all the pairs, with every refinement off. A test turns on what it is about.
# At a rate of 0, the checkpoint holds the very weights whose loss was logged.
BARE = """
    --max-update 1 --batch-size 6 --log-interval 1 --optimizer sgd --lr 0 --lr-scheduler fixed
    --warmup-updates 0 --clip-norm 0 --weight-decay 0 --table-lr-scale 1 --param-init 0.3
    --label-smoothing 0 --softmax-sample 0 --dropout 0 --dropout-ramp 0 --no-augment
"""
TABLES = {"source_words.table.weight", "target_words.table.weight", "output.weight"}
MATRICES = {f"{side}.rnn.weight_{kind}_l0" for side in ("encoder", "decoder") for kind in ("ih", "hh")}

# Each option's test, as (file under tests/, name). `covers` adds those of this file.
TEST_OF = {
    "augment": ("training/test_augmentation.py", "test_no_augment_trains_the_plain_model_on_the_plain_text"),
    "join_pairs": ("training/test_joining.py", "test_new_runs_join_pairs_and_old_or_plain_ones_do_not"),
    "corpus_init": ("training/test_initialisation.py", "test_without_it_they_start_at_random"),
    "own_subwords": ("training/test_own_subwords.py", "test_the_pairs_are_those_that_preprocess_would_give"),
    "vocab_size": (
        "training/test_own_subwords.py",
        "test_train_needs_no_architecture_and_its_checkpoint_translates_alone",
    ),
    "workers": ("training/test_training_workers.py", "test_workers_give_the_update_of_one_process"),
    "compile": ("devices/test_compiling.py", "test_a_compiled_run_gives_the_plain_runs_weights"),
    "consistency": ("training/test_regularisation.py", "test_consistency_adds_the_divergence_of_two_passes"),
    "word_dropout": (
        "training/test_regularisation.py",
        "test_word_dropout_drops_whole_vectors_on_both_sides",
    ),
    "calibrate_copying": ("training/test_calibration.py", "test_only_the_best_checkpoint_is_calibrated"),
    "mix_data": (
        "training/test_finetuning.py",
        "test_old_data_is_known_by_its_contents_wherever_it_has_moved",
    ),
    "mix_share": ("training/test_finetuning.py", "test_the_old_data_gets_its_share_of_the_tokens"),
    "corpus_weights": ("training/test_corpus_weights.py", "test_an_epoch_draws_each_corpus_by_its_weight"),
    "two_way": ("training/test_several_directions.py", "test_one_model_translates_every_direction"),
    "monolingual": (
        "training/test_monolingual.py",
        "test_the_model_trains_on_its_own_tagged_back_translations",
    ),
    "job_minutes": ("training/test_stops_and_limits.py", "test_a_job_saves_in_time_and_resumes"),
    "tensorboard_logdir": ("commands/test_train_command.py", "test_tensorboard"),
    "user_dir": ("api/test_user_dir.py", "test_the_user_dir_example_trains_and_translates"),
}


def covers(*options):
    def note(test):
        TEST_OF.update(dict.fromkeys(options, ("training/test_every_option.py", test.__name__)))
        return test

    return note


def test_every_option_has_a_test():
    model_options = [each for arch in ARCHITECTURES.all().values() for each in describe(arch.options)]
    assert TEST_OF.keys() == TrainOptions.names() | {each.name for each in model_options if each.adjustable}
    for file, name in TEST_OF.values():
        assert f"def {name}(" in (Path(__file__).parents[1] / file).read_text(encoding="utf-8")


def preprocess(folder, sources, targets, references):
    files = {"train.es": sources, "train.en": targets, "dev.es": sources, "dev.en": references}
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    splits = ["--trainpref", folder / "train", "--validpref", folder / "dev", "--test-size", 0]
    succeed("preprocess", "-s", "es", "-t", "en", *splits, "--destdir", folder / "data")
    return folder / "data"


@pytest.fixture(scope="module")
def six_pairs(tmp_path_factory):
    return preprocess(tmp_path_factory.mktemp("six"), SOURCES, TARGETS, REFERENCES)


@pytest.fixture(scope="module")
def many_words(tmp_path_factory):
    """400 words, four to a line, each in two lines."""
    words = ["".join(letters) for letters in itertools.product("abcdefghijklmnopqrst", repeat=2)]
    lines = [" ".join((words + words)[start : start + 4]) for start in range(0, 400, 2)]
    return preprocess(tmp_path_factory.mktemp("many"), lines, lines, lines)


@pytest.fixture(scope="module")
def half_trained(six_pairs):
    """Flags that start from a model which gets some words right, and ends some sentences too soon."""
    flags = [*toy.train_flags("gru-gru"), *overridable(*BARE.split()), "--optimizer", "adam", "--lr", 0.01]
    succeed("train", six_pairs, *flags, "--max-update", 12, "--save-dir", six_pairs.parent / "run")
    return ["--finetune-from-model", six_pairs.parent / "run" / toy.LAST.name]


@dataclass
class Run:
    folder: Path
    arch: str
    data: Path
    messages: str

    @property
    def weights(self):
        return toy.weights(self.folder / toy.LAST.name)

    @property
    def loss(self):
        return self.logged("loss")[0]

    def logged(self, key):
        return [record[key] for record in toy.records(self.folder / toy.LOG.name)]

    def validated(self, key):
        return [record[key] for record in toy.records(self.folder / toy.VALID.name)]

    def numbered_checkpoints(self):
        return sorted(int(path.stem.split("_")[1]) for path in self.folder.glob("checkpoint_[0-9]*.pt"))

    def plain(self, **options):
        corpus = Corpus(self.data)
        return PLAIN_MODELS[self.arch](self.weights, corpus.source, corpus.target, **options)

    def descent_from(self, start):
        """What was taken off each weight."""
        before = start.weights
        return {name: before[name] - weight for name, weight in self.weights.items()}


@pytest.fixture
def run(train, six_pairs):
    """Train with these flags on top of BARE, each time in a new folder."""
    folders = (Path(f"run{number}") for number in itertools.count())

    def run(*flags, arch="gru-gru", data=six_pairs, code=0):
        folder = next(folders)
        outcome = train(
            *overridable(*BARE.split(), "--save-dir", folder, *flags), arch=arch, data=data, code=code
        )
        return Run(folder, arch, data, outcome.err)

    return run


def mean_nll(plain):
    return sum(plain.nll(*pair).sum() for pair in PAIRS) / TOKENS


def mean_loss_with_spelling(plain):
    return mean_nll(plain) + sum(plain.spelling_nll(*pair).sum() for pair in PAIRS) / TOKENS


def gradients_at(run):
    plain = run.plain()
    return plain.gradients(mean_nll(plain))


def times(factor, tensors):
    return {name: factor * tensor for name, tensor in tensors.items()}


def joined(tensors):
    return torch.cat([tensors[name].flatten() for name in sorted(tensors)])


def relative_error(actual, expected):
    return float((joined(actual) - joined(expected)).norm() / joined(expected).norm())


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=2e-6)


def exactly(number):
    return approx(torch.as_tensor(number).item(), rel=1e-5)


# The run


@covers("data", "arch")
@pytest.mark.parametrize("arch", ["lstm-lstm-attn", "ode-transformer-tiny"])
def test_the_logged_losses_are_those_of_the_architecture_on_the_data(run, arch):
    trained = run(arch=arch)
    nll = mean_nll(trained.plain())
    assert trained.logged("tokens") == [TOKENS]
    assert [trained.loss, *trained.validated("loss")] == [exactly(nll)] * 2


@covers("save_dir", "force")
def test_the_run_in_the_save_dir_is_resumed_unless_forced(run):
    first = run("--max-update", 3)
    run("--save-dir", first.folder, "--max-update", 4, "--lr", 0.5)
    assert first.logged("lr") == [0, 0, 0, 0.5]
    run("--save-dir", first.folder, "--force", "--lr", 0.25)
    assert first.logged("lr") == [0.25]
    assert list(Path().iterdir()) == [first.folder]


@covers("finetune_from_model")
def test_finetuning_starts_from_the_given_weights(run, half_trained):
    assert_close(run(*half_trained).weights, toy.weights(half_trained[1]))


@covers("seed")
def test_the_seed_decides_the_weights_the_order_of_batches_and_dropout(run, half_trained):
    first, again, other = (run("--seed", seed, "--batch-size", 1, "--max-update", 6) for seed in (5, 5, 6))
    assert relative_error(again.weights, first.weights) == 0
    assert relative_error(other.weights, first.weights) > 1
    assert again.logged("tokens") == first.logged("tokens") != other.logged("tokens")
    first, again, other = (run(*half_trained, "--dropout", 0.5, "--seed", seed) for seed in (5, 5, 6))
    assert again.loss == first.loss != exactly(other.loss)


@covers("bf16")
def test_bf16_gives_the_gradients_to_about_two_digits(run):
    start, trained = run(arch="transformer"), run("--bf16", "--lr", 1, arch="transformer")
    assert 1e-3 < relative_error(trained.descent_from(start), gradients_at(start)) < 5e-2


@covers("device")
def test_the_device_is_the_one_named(run):
    assert "on cpu" in run("--device", "cpu").messages
    assert "--device cuda:99 is not available" in run("--device", "cuda:99", code=2).messages


@covers("threads")
def test_threads_are_torchs(run):
    before = torch.get_num_threads()
    try:
        run("--threads", before + 1)
        assert torch.get_num_threads() == before + 1
    finally:
        torch.set_num_threads(before)


# When to stop


@covers("max_update", "max_epoch")
@pytest.mark.parametrize("limits", [["--max-update", 10], ["--max-update", 30, "--max-epoch", 5]], ids=str)
def test_the_schedule_fits_the_nearest_limit(run, limits):
    trained = run(*limits, "--batch-size", 3, "--lr-scheduler", "linear", "--lr", 0.06)
    assert trained.logged("epoch") == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert trained.logged("lr") == approx([0.06] * 5 + [0.05, 0.04, 0.03, 0.02, 0.01])


@covers("max_minutes")
def test_training_ends_with_the_first_update_past_the_time(run):
    *earlier, last = run("--max-minutes", 0.005, "--max-update", 2000).logged("seconds")
    assert max(earlier, default=0) < 0.3 <= last


@covers("patience")
def test_patience_counts_validations_without_a_best(run):
    trained = run("--patience", 3, "--validate-interval-updates", 1, "--max-update", 9)
    assert trained.validated("update") == [1, 2, 3, 4]


@covers("max_halvings")
def test_the_rate_is_halved_after_each_run_of_misses_until_the_last_halving(run):
    rate = 2**-70  # too small to change a weight, so only the first validation is a best
    flags = ["--lr-scheduler", "reload-halve", "--validate-interval-updates", 1, "--max-update", 20]
    trained = run(*flags, "--lr", rate, "--patience", 2, "--max-halvings", 3)
    assert [each / rate for each in trained.logged("lr")] == [1, 1, 1, 0.5, 0.5, 0.25, 0.25]


# Batches


@covers("max_tokens", "batch_size")
@pytest.mark.parametrize(
    ("limit", "sizes"),
    [(["--batch-size", 2], [2 + 3, 4 + 5, 6 + 7]), (["--max-tokens", 12], [2 + 3 + 4, 5 + 6, 7])],
    ids=str,
)
def test_a_batch_is_as_large_as_its_limit_allows(run, limit, sizes):
    totals = run(*limit, "--max-update", 3).logged("tokens")
    assert sorted(after - before for before, after in itertools.pairwise([0, *totals])) == sorted(sizes)


@covers("update_freq")
def test_batches_add_up_to_one_update(run):
    start, trained = run(), run("--batch-size", 2, "--update-freq", 3, "--lr", 1)
    assert_close(trained.descent_from(start), gradients_at(start))


# Optimisation


@covers("lr")
def test_sgd_takes_the_rate_times_the_gradient(run):
    start = run()
    assert_close(run("--lr", 0.7).descent_from(start), times(0.7, gradients_at(start)))


def assert_adams_first_step(descent, gradient, rate):
    clear = gradient.abs() > 1e-5  # the sign of a smaller one may be rounding
    torch.testing.assert_close(descent[clear], rate * gradient[clear].sign(), rtol=2e-3, atol=0)


def assert_muons_step(descent, direction, rate):
    """It has the direction's singular vectors, and the leading singular values are all near one."""
    left, values, right = torch.linalg.svd(direction, full_matrices=False)
    flattened = left.T @ descent @ right.T / (rate * 0.2 * math.sqrt(max(direction.shape)))
    torch.testing.assert_close(flattened, flattened.diag().diag(), rtol=0, atol=5e-3)
    leading = flattened.diag()[values > 0.05 * values[0]]
    assert 0.7 < leading.min() < leading.max() < 1.25


@covers("optimizer")
@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_adam_follows_signs_and_muon_orthogonalises_hidden_matrices(run, optimizer):
    start = run()
    descent = run("--optimizer", optimizer, "--lr", 0.05).descent_from(start)
    for name, gradient in gradients_at(start).items():
        check = assert_muons_step if optimizer == "muon" and name in MATRICES else assert_adams_first_step
        check(descent[name], gradient, 0.05)


@covers("momentum")
def test_muons_second_step_follows_nesterovs_momentum(run):
    flags = ["--optimizer", "muon", "--lr", 0.05, "--momentum", 0.6]
    start, once, twice = run(), run(*flags), run(*flags, "--max-update", 2)
    first, second, descent = gradients_at(start), gradients_at(once), twice.descent_from(once)
    for name in MATRICES:
        velocity = 0.6 * first[name] + second[name]
        assert_muons_step(descent[name], second[name] + 0.6 * velocity, 0.05)


def test_sgd_takes_the_momentum_that_is_given_and_otherwise_none(run):
    start, once = run(), run("--lr", 0.5)
    first, second = gradients_at(start), gradients_at(once)
    for momentum, flags in [(0, []), (0.9, ["--momentum", 0.9])]:
        twice = run("--lr", 0.5, *flags)
        run("--lr", 0.5, *flags, "--max-update", 2, "--save-dir", twice.folder)
        velocity = {name: momentum * first[name] + second[name] for name in first}
        assert_close(twice.descent_from(once), times(0.5, velocity))


@covers("table_lr_scale")
@pytest.mark.parametrize(("optimizer", "faster"), [("muon", TABLES), ("adam", set())], ids=["muon", "adam"])
def test_under_muon_tables_alone_move_further_by_their_scale(run, optimizer, faster):
    start, flags = run(), ["--optimizer", optimizer, "--lr", 0.01]
    even, scaled = (run(*flags, "--table-lr-scale", scale).descent_from(start) for scale in (1, 5))
    assert all(descent.any() for descent in even.values())
    assert_close(scaled, {name: descent * (5 if name in faster else 1) for name, descent in even.items()})


@covers("lr_scheduler")
@pytest.mark.parametrize(
    ("scheduler", "shares"),
    [
        ("fixed", [1, 1, 1]),
        ("linear", [1, 2 / 3, 1 / 3]),
        ("inverse-sqrt", [math.sqrt(2 / update) for update in (3, 4, 5)]),
    ],
)
def test_the_rate_after_the_warm_up(run, scheduler, shares):
    trained = run("--lr-scheduler", scheduler, "--lr", 1, "--warmup-updates", 2, "--max-update", 5)
    assert trained.logged("lr") == approx([0.5, 1, *shares])


@covers("warmup_updates")
def test_the_warm_up_shortens_the_first_step(run):
    start = run()
    assert_close(run("--lr", 1, "--warmup-updates", 4).descent_from(start), times(1 / 4, gradients_at(start)))


@covers("clip_norm")
@pytest.mark.parametrize("share", [0.25, 2])
def test_only_a_longer_gradient_is_cut_to_the_norm(run, share):
    start = run()
    gradients = gradients_at(start)
    trained = run("--lr", 1, "--clip-norm", share * float(joined(gradients).norm()))
    assert_close(trained.descent_from(start), times(min(share, 1), gradients))


@covers("weight_decay")
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "muon"])
def test_weight_decay_takes_a_share_of_every_weight(run, optimizer):
    without, decayed = (run("--optimizer", optimizer, "--lr", 0.1, "--weight-decay", x) for x in (0, 0.5))
    assert_close(decayed.descent_from(without), times(0.1 * 0.5, run().weights))


@covers("param_init")
def test_every_parameter_is_drawn_uniformly(run):
    weights = run("--param-init", 0.02, arch="transformer-gru-mean").weights
    assert all(0.01 < weight.abs().max() <= 0.02 for weight in weights.values())
    quartiles = joined(weights).quantile(torch.tensor([0.25, 0.5, 0.75]))
    assert quartiles.tolist() == approx([-0.01, 0, 0.01], abs=1e-3)


# The loss


@covers("label_smoothing")
def test_label_smoothing_spreads_its_share_over_all_words(run):
    start, trained = run(), run("--label-smoothing", 0.3, "--lr", 1)
    plain = start.plain()
    nll, uniform = mean_nll(plain), -torch.cat([plain.log_probs(*pair) for pair in PAIRS]).mean()
    loss = 0.7 * nll + 0.3 * uniform
    assert trained.loss == exactly(loss)
    assert trained.logged("ppl") == [exactly(nll.exp())]
    assert_close(trained.descent_from(start), plain.gradients(loss))


def free_running_nll(plain, source, target):
    """Of the reference's tokens, while the model reads its own greedy output, until that ends."""
    words, output, losses = plain.languages["target"].words, [], []
    for right in [*target, EOS]:
        log_probs = plain.log_probs(source, output)[-1]
        losses.append(-log_probs[index(words, right)])
        output.append(words.tokens[log_probs.argmax()])
        if output[-1] == EOS:
            break
    return torch.stack(losses)


@covers("teacher_forcing")
def test_without_teacher_forcing_a_pair_reads_its_own_output_until_that_ends(run, half_trained):
    trained = run(*half_trained, "--teacher-forcing", 0)
    losses = torch.cat([free_running_nll(trained.plain(), *pair) for pair in PAIRS])
    assert trained.logged("tokens") == [len(losses)]
    assert len(losses) < TOKENS
    assert trained.loss == exactly(losses.mean())


def test_teacher_forcing_is_a_chance_for_each_pair(run):
    trained = run("--teacher-forcing", 0.75, "--batch-size", 1, "--max-update", 90)
    plain = trained.plain()
    forced = [exactly(plain.nll(*pair).mean()) for pair in PAIRS]
    free = [exactly(free_running_nll(plain, *pair).mean()) for pair in PAIRS]
    kinds = Counter((loss in forced, loss in free) for loss in trained.logged("loss"))
    assert kinds.keys() == {(True, False), (False, True)}
    assert kinds[True, False] / 90 == approx(0.75, abs=0.15)


@covers("loss_scale")
def test_the_sentence_scale_divides_by_pairs(run):
    start, trained = run(), run("--loss-scale", "sentence", "--lr", 1)
    assert_close(trained.descent_from(start), times(TOKENS / len(PAIRS), gradients_at(start)))


@covers("softmax_sample")
def test_a_sampled_softmax_trains_about_that_many_words_which_stand_for_all(run, many_words):
    start = run("--batch-size", 1, data=many_words)
    sampled = run("--batch-size", 1, "--softmax-sample", 80, "--lr", 1, data=many_words)
    descent = sampled.descent_from(start)["output.bias"]
    assert (descent < 0).sum() == 5  # the pair's four words and the end mark gain
    assert int((descent > 0).sum()) == approx(80, abs=25)
    assert sampled.loss == approx(start.loss, abs=0.5)  # unweighted, a fifth of the words would be 1.6 off


@covers("char_decoder_sample")
def test_the_character_decoder_trains_on_rare_words_and_a_share_of_the_others(run):
    none, some, every = (
        run("--char-decoder-sample", share, "--max-update", updates, arch="baseline")
        for share, updates in [(0, 1), (0.3, 12), (1, 1)]
    )
    plain = none.plain()
    is_rare = [word.startswith("Z") for _, target in PAIRS for word in target]
    spelling = torch.cat([plain.spelling_nll(*pair) for pair in PAIRS]) / TOKENS
    assert none.loss == exactly(mean_nll(plain) + spelling[is_rare].sum())
    assert every.loss == exactly(mean_nll(plain) + spelling.sum())
    assert (sum(some.logged("loss")) / 12 - none.loss) / (every.loss - none.loss) == approx(0.3, abs=0.1)


# Dropout. What it drops gets no gradient, so under SGD it stays where it was.


@covers("dropout")
def test_dropout_drops_that_share_of_a_words_vector(run, many_words):
    flags = ["--batch-size", 1, "--hidden-size", 128, "--dropout", 0.4]
    start, trained = (run(*flags, "--lr", rate, data=many_words) for rate in (0, 1))
    descent = trained.descent_from(start)["source_words.table.weight"]
    read = descent[descent.any(dim=1)]
    assert len(read) == 5
    assert float((read == 0).float().mean()) == approx(0.4, abs=0.06)


@covers("encoder_dropout")
def test_encoder_dropout_drops_that_share_inside_the_transformer_layer(run, many_words):
    flags = ["--batch-size", 1, "--hidden-size", 128, "--encoder-dropout", 0.9]
    start, trained = (run(*flags, "--lr", x, arch="transformer-gru-mean", data=many_words) for x in (0, 1))
    descent = trained.descent_from(start)["encoder.layers.0.linear2.bias"]
    assert float((descent == 0).float().mean()) == approx(0.9**5, abs=0.15)  # dropped at all five positions


@covers("dropout_ramp")
def test_dropout_rises_evenly_over_the_ramps_epochs(run):
    none, half, full = (run("--dropout", rate, "--max-update", 4).logged("loss") for rate in (0, 0.2, 0.4))
    ramped = run("--dropout", 0.4, "--dropout-ramp", 2, "--max-update", 4).logged("loss")
    assert ramped == [none[0], half[1], full[2], full[3]]
    assert none[0] != full[0]
    assert half[1] != full[1]


# The ODE

ODE = ["--char-decoder-sample", 1, "--param-init", 0.2]


@covers("ode_solver", "ode_steps")
@pytest.mark.parametrize(
    ("solver", "stages", "steps"), [("euler", 1, 3), ("midpoint", 2, 1), ("heun3", 3, 1), ("rk4", 4, 3)]
)
def test_a_fixed_step_solver_takes_its_runge_kutta_steps(run, solver, stages, steps):
    trained = run(*ODE, "--ode-solver", solver, "--ode-steps", steps, arch="node-t-concat")
    assert trained.logged("nfe") == [stages * steps]
    assert trained.loss == exactly(mean_loss_with_spelling(trained.plain(ode_solver=solver, ode_steps=steps)))


@covers("ode_rtol", "ode_atol")
@pytest.mark.parametrize("tolerance", ["--ode-rtol", "--ode-atol"])
def test_each_tolerance_bounds_an_adaptive_solvers_error(run, tolerance):
    flags = [*ODE, "--ode-solver", "bosh3", "--ode-rtol", 1e-7, "--ode-atol", 1e-9]
    loose, tight = (run(*flags, tolerance, size, arch="node-t-concat") for size in (0.1, 1e-4))
    assert loose.logged("nfe")[0] < tight.logged("nfe")[0]
    assert tight.validated("solver_error")[0] < 1e-3 < loose.validated("solver_error")[0] < 0.1


@covers("ode_max_steps")
def test_an_adaptive_solve_is_given_up_after_its_steps(run):
    flags = [*ODE, "--ode-solver", "bosh3", "--ode-rtol", 1e-4, "--ode-atol", 1e-4]
    assert run(*flags, "--ode-max-steps", 20, arch="node-t-concat").logged("nfe")[0] > 1 + 3 * 2
    assert "Training diverged" in run(*flags, "--ode-max-steps", 2, arch="node-t-concat", code=2).messages


@covers("adjoint")
def test_the_adjoint_gives_nearly_the_same_gradients_by_a_second_solve(run):
    start = run(*ODE, "--ode-steps", 8, arch="node-t-concat")
    trained = run(*ODE, "--ode-steps", 8, "--adjoint", "--lr", 1, arch="node-t-concat")
    assert start.logged("nfe_backward") == [0]
    assert trained.logged("nfe_backward") == [3 * 8]
    plain, descent = start.plain(ode_steps=8), trained.descent_from(start)
    for name, gradient in plain.gradients(mean_loss_with_spelling(plain)).items():
        assert (descent[name] - gradient).norm() < 0.05 * gradient.norm(), name


@covers("ode_kinetic_penalty")
@pytest.mark.parametrize(("adjoint", "error"), [([], 1e-4), (["--adjoint"], 0.05)], ids=["steps", "adjoint"])
def test_the_kinetic_penalty_joins_each_tokens_loss(run, adjoint, error):
    # A batch for each pair, so that no padding counts among its distinct words.
    flags = [*ODE, *adjoint, "--ode-kinetic-penalty", 0.5, "--batch-size", 1, "--update-freq", 6]
    start, trained = (run(*flags, "--lr", rate, arch="node-t-concat") for rate in (0, 1))
    plain = start.plain()
    loss = mean_loss_with_spelling(plain)
    for source, target in PAIRS:
        for side, words in {"source": {*source, EOS}, "target": {BOS, *target}}.items():
            _, energy = plain.block(side, sorted(words))
            loss = loss + 0.5 * energy.mean() * (len(target) + 1) / TOKENS
    assert trained.loss == exactly(loss)
    assert start.validated("loss") == [exactly(mean_nll(plain))]
    assert relative_error(trained.descent_from(start), plain.gradients(loss)) < error


# Validation, checkpoints and logs


@covers("best_checkpoint_metric")
@pytest.mark.parametrize(("metric", "best"), [("loss", 3), ("bleu", 0), ("chrf", 0), ("rouge", 0)])
def test_the_metric_picks_the_best_checkpoint(run, half_trained, metric, best):
    # Such small steps lower the loss, but change no translation.
    flags = ["--lr", 1e-4, "--max-update", 3, "--validate-interval-updates", 1, "--keep-last-checkpoints", 3]
    folder = run(*half_trained, *flags, "--best-checkpoint-metric", metric).folder
    toy.assert_same_weights(
        folder / toy.BEST.name, folder / f"checkpoint_{best}.pt" if best else half_trained[1]
    )


@covers("valid_protocol")
@pytest.mark.parametrize(
    ("protocol", "metric", "key", "field"),
    [
        ("hw5", "bleu", "bleu", "score"),
        ("fra-eng", "chrf", "chrf", "score"),
        ("fra-eng", "rouge", "rouge1", "fmeasure"),
    ],
)
def test_validation_scores_greedy_output_on_the_protocols_scale(
    run, half_trained, protocol, metric, key, field
):
    trained = run(*half_trained, "--best-checkpoint-metric", metric, "--valid-protocol", protocol)
    hypotheses = nodemt_cli.load(trained.folder).translate(SOURCES, beam=1, as_is=True)
    expected, standard = (
        nodemt_cli.score(hypotheses, REFERENCES, [metric], scale)[key][field]
        for scale in (protocol, "standard")
    )
    assert trained.validated(key) == [approx(expected)] * 2
    assert expected != approx(standard)


@covers("validate_interval_updates")
def test_validation_runs_at_its_interval_and_at_the_end(run):
    assert run("--validate-interval-updates", 3, "--max-update", 7).validated("update") == [3, 6, 7]


@covers("log_interval")
def test_a_log_record_is_the_mean_over_its_interval(run):
    each = run("--lr", 0.5, "--max-update", 5).logged("loss")
    trained = run("--lr", 0.5, "--max-update", 5, "--log-interval", 3)
    assert trained.logged("update") == [3, 5]
    assert trained.logged("loss") == approx([sum(each[:3]) / 3, sum(each[3:]) / 2])


@covers("save_interval_updates", "keep_last_checkpoints")
def test_the_latest_checkpoints_at_the_interval_are_kept(run):
    trained = run("--save-interval-updates", 2, "--keep-last-checkpoints", 3, "--max-update", 9)
    assert trained.numbered_checkpoints() == [6, 8, 9]


@covers("save_interval_minutes")
def test_a_run_that_fails_keeps_what_the_clock_had_it_save(run):
    # This decay makes the weights ten billion times larger with each update, so they soon overflow.
    flags = ["--lr", 1, "--weight-decay", 1e10, "--max-update", 20]
    never, always = (run(*flags, "--save-interval-minutes", minutes, code=2) for minutes in (10, 0))
    assert joined(never.weights).abs().max() <= 0.3
    assert joined(always.weights).abs().max() > 1e9
