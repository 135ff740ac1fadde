"""Put a corpus's files in a new folder: all of them, or nothing.

The source is a folder, a zip, a lone file, the URL of a zip or a .tar.gz, the URL (ending in /) of a folder
of gzipped files, or a URL with {} in place of each file's name.
"""

import argparse
import gzip
import http.client
import shutil
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from nodemt_cli.core.errors import InputError, NodemtError

TIMEOUT_SECONDS = 60
DAMAGED = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


def download(url: str, path: Path) -> Path:
    print(f"Downloading {url}", file=sys.stderr)
    request = urllib.request.Request(url, headers={"User-Agent": "nodemt"})
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"Cannot download {url}: {error}. Get it another way and pass DATA=PATH.") from error
    return path


def only_member(members: list[str], name: str, source: str) -> str:
    """Members are found by their last component and saved under our own names, never under theirs."""
    found = [member for member in members if PurePosixPath(member).name == name]
    if len(found) != 1:
        raise InputError(
            f"{source} holds {len(found)} files named {name}, and should hold one. "
            "Unpack it and pass the right folder as DATA."
        )
    return found[0]


def unzip(archive: Path, names: list[str], folder: Path, source: str) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for name in names:
            member = only_member(zipped.namelist(), name, source)
            with zipped.open(member) as packed, (folder / name).open("wb") as file:
                shutil.copyfileobj(packed, file)


def untar(archive: Path, names: list[str], folder: Path, source: str) -> None:
    with tarfile.open(archive) as tar:
        files = [member.name for member in tar if member.isfile()]
        for name in names:
            if packed := tar.extractfile(only_member(files, name, source)):
                (folder / name).write_bytes(packed.read())


def copy(path: Path, destination: Path) -> None:
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rb") as original, destination.open("wb") as file:
        shutil.copyfileobj(original, file)


def find(name: str, folder: Path) -> Path:
    for path in (folder / name, folder / f"{name}.gz"):
        if path.is_file():
            return path
    raise InputError(f"{folder} has no {name}. DATA should be a folder that holds it.")


def gather(source: str, names: list[str], folder: Path, scratch: Path) -> None:
    path = Path(source)
    remote = source.startswith(("http://", "https://"))
    if remote and source.endswith("/"):
        for name in names:
            copy(download(f"{source}{name}.gz", scratch / "download.gz"), folder / name)
    elif remote and "{}" in source:
        for name in names:
            download(source.replace("{}", name), folder / name)
    elif remote:
        unpack = untar if source.endswith(".tar.gz") else unzip
        unpack(download(source, scratch / "download"), names, folder, source)
    elif path.is_dir():
        for name in names:
            copy(find(name, path), folder / name)
    elif path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        unzip(path, names, folder, source)
    elif len(names) == 1:
        copy(path, folder / names[0])
    else:
        raise InputError(f"{source} is one file. DATA should be a folder or a zip with {', '.join(names)}.")


def fetch(source: str, destination: Path, names: list[str]) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".fetch-", dir=destination.parent) as scratch:
            (folder := Path(scratch, "corpus")).mkdir()
            gather(source, names, folder, Path(scratch))
            folder.rename(destination)
    except DAMAGED as error:
        raise InputError(f"{source} is damaged or cut short: {error}. Get it again.") from error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("destination", type=Path)
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    try:
        fetch(arguments.source, arguments.destination, arguments.names)
    except (NodemtError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
