"""Writing a results folder without running `generate`."""

from nodemt_cli.core.folders import RESULTS
from nodemt_cli.core.replacing import Claim
from nodemt_cli.runs.results import save_results


def write_results(folder, run, sources, references, hypotheses, decoding):
    with Claim(folder, RESULTS) as claim:
        save_results(claim, run, sources, references, hypotheses, decoding)
