import re
import shutil
from pathlib import Path

import pytest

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
