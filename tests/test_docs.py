import csv
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import toy
from running import succeed

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_api_example_runs(nodemt, toy_run):
    shutil.copytree(toy_run, "checkpoints")
    names = {}
    exec(python_blocks("docs/python.md")[0], names)
    assert len(names["translations"]) == len(names["vectors"]) == 2 and "chrf" in names["scores"]


def test_the_user_dir_example_is_the_tested_one():
    assert python_blocks("docs/python.md")[1] == (ROOT / "examples/user_dir/my_models.py").read_text()


def test_the_tutorials_commands_run(nodemt, toy_text):
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    sides = [(toy_text / f"train.{code}").read_text().splitlines() for code in ("en", "es")]
    with Path("pairs.csv").open("w", newline="") as file:
        file.write(re.search(r"```csv\n(.*?)```", tutorial, re.DOTALL)[1])
        csv.writer(file, lineterminator="\n").writerows(zip(*sides, strict=True))
    Path("new.es").write_text("uno dos\ntres\n")
    sizes = toy.train_flags()[2:]
    for line in "".join(re.findall(r"```sh\n(.*?)```", tutorial, re.DOTALL)).splitlines():
        program, command, *flags = shlex.split(line)
        assert program == "nodemt"
        succeed(command, *flags, *([*sizes, "--max-update", 5] if command == "train" else []))
    assert len(Path("new.en").read_text().splitlines()) == 2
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
    known["train"].add("--width")  # of the --user-dir example
    for command, flags in re.findall(rf"nodemt ({'|'.join(known)}) ([^`#\n]*)", page.read_text()):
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
