import pytest

from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.schedule import Progress, Schedule


def after_each_epoch(results):
    """The progress after each of these validation results, in a run with no limit."""
    schedule, progress = Schedule(TrainOptions(), batches=100, batches_per_update=1), Progress()
    for result in results:
        progress.update, progress.epoch = progress.update + 100, progress.epoch + 1
        schedule.note_validation(progress, result)
        yield progress


def test_a_new_best_forgives_the_misses_before_it():
    assert [progress.misses for progress in after_each_epoch([3, 4, 2, 5, 6])] == [0, 1, 0, 1, 2]


@pytest.mark.parametrize(
    "results", [[3, 3, 2, 2, 1.999], [-10, -10, -20, -20, -20.01]], ids=["loss", "negated-bleu"]
)
def test_only_two_stalls_in_a_row_start_the_cool_down(results):
    assert [progress.horizon for progress in after_each_epoch(results)] == [None, None, None, None, 625]


@pytest.mark.parametrize(("seconds", "due"), [(1119, False), (1120, True)])
def test_the_minutes_between_saves_count_from_the_last_save(seconds, due):
    progress, saved = Progress(update=7, seconds=seconds), Progress(update=3, seconds=1000)
    assert Schedule(TrainOptions(save_interval_minutes=2), 100, 1).checkpoint_due(progress, saved) == due


@pytest.mark.parametrize(
    ("validated", "interval", "due"), [(30, None, True), (20, None, False), (30, 10, False)]
)
def test_a_validated_epoch_gets_a_log_record_of_its_own(validated, interval, due):
    options = TrainOptions(log_interval=50, validate_interval_updates=interval)
    assert Schedule(options, 100, 1).log_due(Progress(update=30, validated=validated)) == due
