"""Print each sentence of a file over several models' translations of it."""

import argparse
from pathlib import Path

import nodemt_cli
from nodemt_cli.formats.files.lines import read_lines


def side_by_side(sentences: list[str], models: list[Path], as_is: bool) -> str:
    columns = {"source": sentences}
    names = [model.name for model in models]
    for model in models:
        name = model.name if names.count(model.name) == 1 else str(model)
        columns[name] = nodemt_cli.load(model).translate(sentences, as_is=as_is)
    width = max(map(len, columns))
    return "\n\n".join(
        "\n".join(f"{name:{width}}  {text}" for name, text in zip(columns, row, strict=True))
        for row in zip(*columns.values(), strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("models", nargs="+", type=Path, help="Checkpoints or runs.")
    parser.add_argument("--as-is", action="store_true", help="Give each line to the models untouched.")
    given = parser.parse_args()
    try:
        print(side_by_side(list(read_lines(given.sentences)), given.models, given.as_is))
    except nodemt_cli.NodemtError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
