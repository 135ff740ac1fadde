"""The kinds of folder that nodemt stores, and how it recognises its own files in them.

A file's name is not enough. The folder's marker file must list it, or its content must name a nodemt format.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CHECKPOINT_FORMAT = "nodemt-checkpoint"
BEST = "checkpoint_best.pt"

_HEAD_BYTES = 1 << 16
_SIGNATURE = re.compile(r'\APK.*nodemt-checkpoint|\A\s*\{\s*"format": "nodemt-', re.DOTALL)


def head(path: Path) -> str:
    """Return the start of a file, or nothing if there is no file. It identifies even a truncated one."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).decode(errors="replace")


def is_signed(path: Path) -> bool:
    """Whether a file is a nodemt checkpoint or JSON record, judged by its content."""
    return bool(_SIGNATURE.search(head(path)))


@dataclass(frozen=True)
class FolderKind:
    name: str
    command: str  # the command that writes such a folder
    flag: str  # that command's option for its path
    marker: str  # the JSON file that identifies the folder
    format: str  # the format that the marker declares
    listed: Callable[[str], set[str]]  # maps the marker's text to the names of the folder's files
    signed: str = ""  # a pattern of further names, which count only if `is_signed`

    def vouched_for(self, folder: Path) -> set[str]:
        marker = head(folder / self.marker)
        is_ours = re.search(rf'"format"\s*:\s*"{self.format}"', marker)
        return {self.marker, *self.listed(marker)} if is_ours else set()

    @property
    def needed(self) -> set[str]:
        """The names that any folder of this kind may come to hold."""
        return {self.marker, *self.listed("")}

    def own_files(self, folder: Path) -> list[Path]:
        vouched = self.vouched_for(folder)
        return [
            path
            for path in sorted(folder.glob("*"))
            if not path.is_dir()
            and (path.name in vouched or (re.fullmatch(self.signed, path.name) and is_signed(path)))
        ]


def _data_files(manifest: str) -> set[str]:
    """List the files that have a checksum, and the dictionary beside each list of rare words."""
    checked = set(re.findall(r'"([^"]+\.(?:txt|ids|offsets))"\s*:\s*"\w{64}"', manifest))
    return {"dropped.txt", *checked, *(re.sub(r"^rare\.", "dict.", name) for name in checked)}


_RUN_FILES = {
    BEST,
    "checkpoint_last.pt",
    "train.jsonl",
    "valid.jsonl",
    "translations.json",
    "translations.scores.json",
}
_RESULTS_FILES = {"sources.txt", "references.txt", "hypotheses.txt"}
_EXPORT_FILES = {"model.bin", "config.json", "source.spm", "target.spm", "translate.py"} | {
    f"{side}_vocabulary.json" for side in ("source", "target", "shared")
}

DATA = FolderKind("data", "preprocess", "--destdir", "data.json", "nodemt-data", _data_files)
RUN = FolderKind(
    name="run",
    command="train",
    flag="--save-dir",
    marker="run.json",
    format="nodemt-run",
    listed=lambda marker: _RUN_FILES,
    signed=r"checkpoint_(best|last|average|\d+)\.pt",
)
RESULTS = FolderKind(
    name="results",
    command="generate",
    flag="--results-path",
    marker="origin.json",
    format="nodemt-origin",
    listed=lambda marker: _RESULTS_FILES,
    signed=r"scores\.json",
)
EXPORT = FolderKind(
    "export", "export", "--output", "export.json", "nodemt-export", lambda marker: _EXPORT_FILES
)
KINDS = (DATA, RUN, RESULTS, EXPORT)
