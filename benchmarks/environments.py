"""The other toolkits, each installed into an environment of its own, with the torch that we use."""

import re
import subprocess
import sys
from pathlib import Path

CONSTRAINTS = Path(__file__).parents[1] / "constraints.txt"
# One pip call each. fairseq's dependencies have metadata that pip 24.1 refuses.
INSTALLS = {
    "fairseq": [
        ["pip<24.1"],
        ["torch", "numpy<2"],
        ["fairseq==0.12.2", "ctranslate2==4.9.4", "sacremoses==0.2.0"],
    ],
    "eole": [["torch"], ["eole==0.6.4", "aiohttp"]],
}
# Python 3.11 refuses these files' dataclasses as default values, unless they can be hashed.
UNHASHABLE = {
    "fairseq": [
        "fairseq/dataclass/configs.py",
        "fairseq/models/transformer/transformer_config.py",
        "hydra/conf/__init__.py",
    ]
}


def install(peer: str, work: Path) -> Path:
    """The folder with the peer's programs. A finished install is kept."""
    home = work / f"venv-{peer}"
    if not (home / "installed").exists():
        print(f"Installing {peer} into {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        for packages in INSTALLS[peer]:
            pip = [str(home / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile"]
            subprocess.run([*pip, "-c", CONSTRAINTS, *packages], check=True, stdout=sys.stderr)
        for name in UNHASHABLE.get(peer, []):
            (path,) = home.glob(f"lib/*/site-packages/{name}")
            path.write_text(
                re.sub(r"@dataclass$", "@dataclass(unsafe_hash=True)", path.read_text(), flags=re.M)
            )
        (home / "installed").touch()
    return home / "bin"
