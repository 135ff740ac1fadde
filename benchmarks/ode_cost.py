"""What the ODE costs: against the highway baseline, and against a plain version of the same model."""

from functools import partial

from benchmarks.measure import Contenders, Race, Sample
from benchmarks.workspace import NODE, Workspace, last_number

UPDATES = 20
PAIRS = 160  # about the default 1,500 tokens
PLAIN_UPDATES = 2
GPU_FACTOR = 5  # its updates are short, so more of them are timed
PLAIN_EVERY = 128  # the plain version translates one line in so many


def training(space: Workspace) -> str:
    factor = 1 if space.device == "cpu" else GPU_FACTOR
    speed = partial(space.training_speed, "words", factor * UPDATES)

    def late(*flags: object) -> Sample:
        """Training goes on from a trained model, whose field is as stiff as it will get."""
        start = ["--finetune-from-model", space.model("node-t-concat"), "--lr", 1e-5]
        return speed(*NODE, *start, *flags)

    def plain() -> Sample:
        model, data = space.model("node-t-concat"), space.data("words")
        run = space.driver("plain_training", model, data, PAIRS, factor * PLAIN_UPDATES, space.device)
        return Sample(last_number(run), run.peak_mb)

    contenders: Contenders = {
        "baseline": partial(speed, "--arch", "baseline"),
        "ODE": late,
        "rk4": partial(late, "--ode-solver", "rk4"),
        "dopri5": partial(late, "--ode-solver", "dopri5"),
        "ODE, nothing sampled": partial(late, "--softmax-sample", 0, "--char-decoder-sample", 1),
        "ODE, plain": plain,
    }
    ratios = {
        "time, ODE over baseline": ("baseline", "ODE"),
        "the same with rk4": ("baseline", "rk4"),
        "the same with dopri5": ("baseline", "dopri5"),
        "speed, ODE over its plain version": ("ODE", "ODE, plain"),
        "with nothing sampled, so on the same loss": ("ODE, nothing sampled", "ODE, plain"),
    }
    race = Race("target tokens/s", contenders, space.rounds)
    return race.report("Training node-t-concat --adjoint", ratios)


def decoding(space: Workspace) -> str:
    test = space.corpus("hw5") / "test.es"

    def ours(name: str, *flags: str) -> Sample:
        model, output = space.model(name), space.scratch() / "output.txt"
        run = space.nodemt("generate", "--path", model, "--input", test, "--output", output, *flags)
        words = len(output.read_text(encoding="utf-8").split())
        return Sample(words / run.seconds, run.peak_mb, f"{words:,} words")

    def plain() -> Sample:
        run = space.driver("plain_decoding", space.model("node-t-concat"), test, PLAIN_EVERY, space.device)
        return Sample(last_number(run), run.peak_mb)

    contenders: Contenders = {
        "baseline": partial(ours, "baseline"),
        "ODE": partial(ours, "node-t-concat"),
        "ODE, plain": plain,
        "ODE --fast": partial(ours, "node-t-concat", "--fast"),
    }
    ratios = {
        "time, ODE over baseline": ("baseline", "ODE"),
        "speed, ODE over its plain version": ("ODE", "ODE, plain"),
        "the same with --fast": ("ODE --fast", "ODE, plain"),
    }
    return Race("words/s", contenders, space.rounds).report("Decoding with node-t-concat, beam 5", ratios)
