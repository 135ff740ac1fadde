from nodemt_cli.preprocessing.options import SplitOptions
from nodemt_cli.preprocessing.splits import split_sizes


def test_the_smallest_fraction_still_holds_out_one_pair():
    assert split_sizes(SplitOptions(valid_size=0.001, test_size=0.25), [], 100) == {"valid": 1, "test": 25}
