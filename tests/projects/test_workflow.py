import re
import shlex
import shutil
from pathlib import Path

from documents_of import CAR, FILE, HELLO, edit, read, review, write

HERE = Path(__file__).parent


def test_the_manuals_commands_go_through_the_whole_loop(nodemt, translate):
    page = (HERE.parents[1] / "docs/workflow.md").read_text()
    align, draft, reviewed, release = (shlex.split(line)[1:] for line in re.findall(r"```sh\n(.*)", page))
    write("old/es/a.md", *(f"La tienda {n} de Lima abre a las {n + 7} en 202{n}." for n in range(1, 6)))
    write("old/en/a.md", *(f"The shop {n} in Lima opens at {n + 7} in 202{n}." for n in range(1, 6)))
    shop = "La tienda 2 de Lima abre a las 9 en 2022."
    write("es/a.md", shop, CAR, FILE)
    assert nodemt(*align).code == 0
    translate(*draft[1:])
    assert [row["origin"] for row in review()] == ["model", "model", "memory"]
    edit("en/a.md", "car", "van")
    Path("review.csv").write_bytes(Path("review.csv").read_bytes().replace(b"Open", b"Load", 1))
    translate(*reviewed[1:])
    write("es/a.md", HELLO, FILE, CAR, shop)
    translate(*release[1:])
    assert read("en/a.md") == [
        "Hello Tom.",
        "Load the file.",
        "Ana saw the van.",
        "The shop 2 in Lima opens at 9 in 2022.",
    ]
    assert '<td dir="auto">correction</td>' in Path("next.html").read_text()


def test_a_stored_project_keeps_its_corrections(translate):
    """It has a stored correction, a merge, a lost edit, and a correction that no run has seen."""
    sample = HERE.parent / "stored/v4/project"
    shutil.copytree(sample, ".", dirs_exist_ok=True)
    Path("es/a.md").write_text(f"{HELLO}\n\n" + Path("es/a.md").read_text())
    translate("es", "-o", "en", "--review", "review.csv")
    assert read("en/a.md") == ["Hello Tom.", "Ana saw the van.", "Open the file, said Tom.", "Bye Ana."]
    assert review()[0]["earlier edit"] == "Hi Rome."
