import os
import shlex
import subprocess
import sys
import threading
from contextlib import chdir
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from unittest import mock

import pytest
from running import run_nodemt

from nodemt_cli.commands.trials import Sweep
from nodemt_cli.demo import corpus

ROOT = Path(__file__).parents[2]


@pytest.fixture
def checkout():
    return ROOT


@pytest.fixture
def make(tmp_path):
    """Runs make as if typed in tmp_path, on one example's Makefile or, with None, on the top one."""

    def run(example, *arguments, fails=False):
        where = ["-C", ROOT / "examples" / example] if example else ["-C", ROOT, "-o", ".venv/installed"]
        # Without the real addresses, no test can reach them by mistake.
        variables = [f"VENV_PYTHON={sys.executable}", f"WORK={tmp_path / 'work'}", "URL=none", "THREADS=1"]
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))
        }
        done = subprocess.run(
            ["make", "--no-print-directory", *where, *variables, *arguments],
            cwd=tmp_path,
            env=inherited | {"PWD": str(tmp_path), "TYPED_IN": str(tmp_path), "no_proxy": "127.0.0.1"},
            capture_output=True,
            encoding="utf-8",
        )
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture
def grid_of():
    """Gives the names of the runs that a planned sweep's flags describe, on another data folder."""

    def names(example, flags, data):
        with (
            chdir(ROOT / "examples" / example),
            mock.patch.object(Sweep, "run", autospec=True, side_effect=KeyboardInterrupt) as run,
        ):
            outcome = run_nodemt("sweep", data, *shlex.split(flags.replace("\\\n", " ")))
        assert run.called, outcome.err
        return [trial.name for trial in run.call_args.args[0].trials]

    return names


@pytest.fixture
def server(tmp_path):
    """A folder, and the address at which it is served."""
    folder = tmp_path / "served"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{http.server_port}/"
        http.shutdown()


@pytest.fixture
def write_splits():
    """Writes a little of the demo corpus under the given names for the three splits and two languages."""

    def write(folder, splits=("train", "dev", "test"), languages=("es", "en")):
        folder.mkdir()
        pairs = iter(corpus()["train"])
        for split, size in zip(splits, (40, 4, 4), strict=True):
            sides = zip(*(next(pairs) for _ in range(size)), strict=True)
            for language, lines in zip(languages, sides, strict=True):
                (folder / f"{split}.{language}").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return folder

    return write


@pytest.fixture
def fra_txt(tmp_path):
    """Twenty synthetic pairs that pass paper 2's filter, and one that does not."""
    subjects = {"I am": "Je suis", "He is": "Il est", "She is": "Elle est", "You are": "Tu es"}
    adjectives = {"calm": "calme", "young": "jeune", "rich": "riche", "sad": "triste", "strict": "sévère"}
    lines = [f"{s} {a}.\t{subjects[s]} {adjectives[a]}." for s, a in product(subjects, adjectives)]
    path = tmp_path / "fra.txt"
    path.write_text(
        "".join(f"{line}\tsynthetic\n" for line in [*lines, "Blue cats.\tDes chats bleus."]), "utf-8"
    )
    return path
