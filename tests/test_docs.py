import csv
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import toy
from running import Overridable, succeed

import nodemt_cli
from nodemt_cli import parts

ROOT = Path(__file__).parent.parent
PAGES = [
    page for pattern in ("*.md", "docs/*.md", "examples/*/README.md") for page in sorted(ROOT.glob(pattern))
]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_examples_run(nodemt, toy_text):
    for code in ("es", "en"):
        shutil.copy(toy_text / f"train.{code}", ".")
    Path("nodemt.toml").write_text("[train]\nmax-update = 2\nbatch-size = 8\nembed-dim = 8\n")
    names = {}
    for block in python_blocks("docs/python.md"):
        exec(block, names)
    assert len(names["translations"]) == 2
    assert "chrf" in names["scores"]
    assert names["paths"].shape == (2, 3, 8)


def test_the_examples_of_extending_are_the_files_and_pass_the_checks(forget_user_code, monkeypatch):
    field, solvers, architecture, word_encoder, decoder, checks = python_blocks("docs/extending.md")
    assert [field, solvers, architecture] == [
        (ROOT / "examples/user_dir" / name).read_text()
        for name in ("jacobian.py", "solvers.py", "my_models.py")
    ]
    monkeypatch.chdir(ROOT)
    names = {}
    exec("import nodemt_cli, torch\nfrom torch import Tensor, nn\nfrom nodemt_cli import parts", names)
    exec(word_encoder + decoder + checks, names)

    @nodemt_cli.register_architecture("mine", lr=0.03)
    def mine(options: nodemt_cli.ModelOptions, source, target):
        source_words, target_words = (names["BagOfCharacters"](each, 16) for each in (source, target))
        encoder, output = parts.RnnEncoder("gru", 16, 16, 0), parts.OutputLayer(16, len(target.words))
        return parts.Seq2Seq(source_words, encoder, target_words, names["GruDecoder"](16), output)

    assert nodemt_cli.check_architecture("mine")


def run_commands(page):
    """Each line of the page's `sh` blocks, with training cut short."""
    for line in "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)).splitlines():
        program, command, *flags = shlex.split(line, comments=True)
        assert program == "nodemt"
        if command == "train":
            arch = flags[flags.index("--arch") + 1] if "--arch" in flags else "transformer-quick"
            flags = [Overridable(flag) if flag == "--max-update" else flag for flag in flags]
            flags += [*toy.train_flags(arch)[2:], "--max-update", 5]
        succeed(command, *flags)


def test_the_readmes_commands_run(nodemt, toy_text):
    toy.write_corpus(Path())
    Path("letter.es.txt").write_text("uno dos\n\ntres\n")
    run_commands("README.md")
    assert "bleu" in Path("results/scores.json").read_text()
    assert Path("letter.en.txt").read_text().count("\n\n") == 1


def test_the_tutorials_commands_run_and_then_those_for_odes(nodemt, toy_text):
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    sides = [(toy_text / f"train.{code}").read_text().splitlines() for code in ("en", "es")]
    with Path("pairs.csv").open("w", newline="") as file:
        file.write(re.search(r"```csv\n(.*?)```", tutorial, re.DOTALL)[1])
        csv.writer(file, lineterminator="\n").writerows(zip(*sides, strict=True))
    Path("new.es").write_text("uno dos\ntres\n")
    run_commands("docs/tutorial.md")
    assert len(Path("new.en").read_text().splitlines()) == 2
    assert "transformer-quick" in Path("report.html").read_text()
    run_commands("docs/odes.md")
    assert "baseline" in Path("report.html").read_text()


def test_the_reference_is_what_the_options_say():
    # In a process of its own, since other tests register architectures.
    written = subprocess.check_output([sys.executable, ROOT / "docs/write_reference.py"], text=True)
    assert (ROOT / "docs/reference.md").read_text() == written, "Run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_commands_on_a_page_have_only_real_flags(page):
    _, *sections = (ROOT / "docs/reference.md").read_text().split("\n## ")
    known = {section.split()[0]: set(re.findall(r"`(--[\w-]+)`", section)) for section in sections}
    known["train"] |= known.pop("Architectures'")
    known["train"] |= {"--width", "--jacobian-penalty"}  # of the --user-dir examples
    known["sweep"] |= known["train"] | known["generate"] | known["score"]
    for command, flags in re.findall(rf"nodemt ({'|'.join(known)}) ([^`#\n]*)", page.read_text()):
        flags = flags.replace("--no-augment", "--augment")
        assert set(re.findall(r"--[\w-]+", flags)) <= known[command] | {"--config"}, f"{command} {flags}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"]\((?!http)(.*?)\)", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
