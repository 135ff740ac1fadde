"""Reading a corpus in a test."""

from pathlib import Path

from nodemt_cli.formats.bilingual import read_bilingual
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.normalize import tidy

CASES = Path(__file__).parent / "cases" / "formats"


def outcomes(pairs):
    """Each pair's two texts, or the reason why it is dropped."""
    return [problem or (tidy(source), tidy(target)) for _, source, target, problem in pairs]


def read(content, target="es", **options):
    """The outcomes of a file, or of this text or these bytes saved in the working folder."""
    if not isinstance(content, Path):
        Path("corpus").write_bytes(content.encode() if isinstance(content, str) else content)
        content = Path("corpus")
    return outcomes(read_bilingual(content, Direction("en", target), **options))
