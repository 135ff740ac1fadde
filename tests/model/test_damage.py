"""What was stored is checked when it is read back."""

import errno
import io
import json
import shutil
from pathlib import Path
from random import Random
from unittest import mock

import pytest
import torch
from running import succeed
from toy import LAST, RUN

import nodemt_cli
from nodemt_cli.core.errors import FormatError, UsageError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.model.checkpoint import dump_checkpoint, read_checkpoint, write_checkpoint
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.runs.results import load_translations


@pytest.fixture(autouse=True)
def stored(nodemt):
    shutil.copytree(Path(__file__).parents[1] / "stored/v1", ".", dirs_exist_ok=True)


def change(path, old, new):
    assert old in (text := Path(path).read_text())
    Path(path).write_text(text.replace(old, new, 1))


def test_a_checkpoint_with_a_block_zeroed_anywhere_is_refused():
    whole = LAST.read_bytes()
    for start in Random(0).sample(range(len(whole) - 4096), 30):
        LAST.write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        with pytest.raises(FormatError, match="damaged"):
            read_checkpoint(LAST)


def test_crcs_are_written_even_if_the_host_program_has_turned_them_off():
    record = read_checkpoint(LAST)
    torch.serialization.set_crc32_options(False)
    try:
        write_checkpoint(LAST, record)
        assert not torch.serialization.get_crc32_options()
    finally:
        torch.serialization.set_crc32_options(True)
    assert read_checkpoint(LAST).keys() == record.keys()


def test_a_full_disk_is_not_hidden_by_torch():
    file = mock.Mock(io.BytesIO, write=mock.Mock(side_effect=[0, 0, OSError(errno.ENOSPC, "No space")]))
    with pytest.raises(OSError, match="No space"):
        dump_checkpoint(read_checkpoint(LAST), file)


@pytest.mark.parametrize("step", [(torch, "load"), (TranslationModel, "build")], ids=["read", "build"])
def test_too_little_memory_is_not_taken_for_damage(step):
    def allocate(*_, **__):
        torch.empty(2**60, dtype=torch.uint8)

    with mock.patch.object(*step, allocate), pytest.raises(UsageError, match="Out of memory"):
        nodemt_cli.load(LAST)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"uno"', '"una"'), ('"lowercase": false', '"lowercase": true'), ('"test.en.txt"', '"x"')],
)
def test_a_changed_manifest_is_refused(old, new):
    change("data-bin/data.json", old, new)
    with pytest.raises(FormatError, match="data-bin is damaged"):
        Corpus("data-bin")


def test_changed_results_are_said_to_be():
    succeed("generate", "--path", LAST, "--beam", 1)
    assert "changed" not in succeed("score", "--chrf").err
    change("results/references.txt", "one", "two")
    assert "references.txt was changed or damaged" in succeed("score", "--chrf").err
    record = json.loads((RUN / "translations.json").read_text())
    record["results"][-1]["hypotheses"] = record["results"][-1]["references"][::-1]
    (RUN / "translations.json").write_text(json.dumps(record))
    with pytest.raises(FormatError, match="text was changed"):
        load_translations(RUN)
