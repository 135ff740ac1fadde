"""Send runs' options, logs and test scores to Weights & Biases or MLflow. Each call makes new runs there."""

import argparse
import json
from pathlib import Path
from typing import Any

Steps = dict[int, dict[str, float]]  # the metrics of each update


def numbers(record: dict[str, Any], prefix: str) -> dict[str, float]:
    """Flatten a record. MLflow allows no + or comma in a name."""
    found: dict[str, float] = {}
    for key, value in record.items():
        name = f"{prefix}/{key}".translate(str.maketrans("+,", "p_"))
        if isinstance(value, dict):
            found |= numbers(value, name)
        elif isinstance(value, int | float):
            found[name] = value
    return found


def read_steps(run: Path) -> Steps:
    steps: Steps = {}
    for log in sorted(run.glob("*.jsonl")):
        for line in log.read_bytes().split(b"\n")[:-1]:  # the last may be half written
            record = json.loads(line)
            steps.setdefault(record.pop("update"), {}).update(numbers(record, log.stem))
    for scores in run.glob("*/scores.json"):
        steps[max(steps)] |= numbers(json.loads(scores.read_bytes())["scales"], scores.parent.name)
    return dict(sorted(steps.items()))


def to_wandb(project: str, name: str, options: dict[str, Any], steps: Steps) -> None:
    import wandb

    with wandb.init(project=project, name=name, config=options) as run:
        for update, metrics in steps.items():
            run.log(metrics, step=update)


def to_mlflow(project: str, name: str, options: dict[str, Any], steps: Steps) -> None:
    import mlflow

    mlflow.set_experiment(project)
    with mlflow.start_run(run_name=name):
        mlflow.log_params(options)
        for update, metrics in steps.items():
            mlflow.log_metrics(metrics, step=update)


def main() -> None:
    trackers = {"wandb": to_wandb, "mlflow": to_mlflow}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracker", choices=trackers)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--project", default="nodemt")
    given = parser.parse_args()
    for run in given.runs:
        if not (run / "train.jsonl").is_file():
            parser.error(
                f"{run} has no train.jsonl. Name the --save-dir of train, or the runs inside a sweep's."
            )
    for run in given.runs:
        about = json.loads((run / "run.json").read_bytes())
        options = about["training"] | about["model"]
        trackers[given.tracker](given.project, run.resolve().name, options, read_steps(run))


if __name__ == "__main__":
    main()
