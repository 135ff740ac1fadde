"""Reading a model's files with transformers, from the Hugging Face hub or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from nodemt_cli.core.devices import is_out_of_memory
from nodemt_cli.core.errors import InputError, NodemtError, UsageError, import_extra
from nodemt_cli.layers.imported import Family

FAMILIES: dict[str, Family] = {"marian": "marian", "m2m_100": "m2m", "t5": "t5"}  # by `model_type`
_COPY_AGAIN = "Copy the model's folder again, with all its files."


class Pretrained:
    """A model's configuration and tokenizer. Its weights are fetched later, once all else fits."""

    def __init__(self, name: str) -> None:
        self.name, self._library = name, import_extra("transformers", "import")
        if Path(name).exists() and not Path(name, "config.json").is_file():
            raise InputError(f"{name} is not a folder with a config.json. Name the model's own folder.")
        with self._reading("configuration"):
            kind = self._library.PreTrainedConfig.get_config_dict(name)[0].get("model_type")
        if kind not in FAMILIES:
            raise UsageError(
                f"{name} is a model of the kind '{kind}'. nodemt imports OPUS-MT (Marian), M2M-100, NLLB "
                "and T5."
            )
        self.family = FAMILIES[kind]
        with self._reading("configuration"):
            self.config = self._library.AutoConfig.from_pretrained(name, trust_remote_code=False)
        with self._reading("tokenizer"):
            self.tokenizer = self._library.AutoTokenizer.from_pretrained(name, trust_remote_code=False)

    def load(self, dtype: torch.dtype | str = "auto") -> Any:
        """Load the network. transformers memory-maps its weights, unless it must convert them."""
        with self._reading("weights"):
            model, notes = self._library.AutoModelForSeq2SeqLM.from_pretrained(
                self.name, dtype=dtype, trust_remote_code=False, output_loading_info=True
            )
        self._library.utils.logging.disable_progress_bar()  # only the first load may have to download
        if missing := notes["missing_keys"]:  # transformers would fill them at random
            raise InputError(f"The weights of {self.name} lack {min(missing)}. Get the whole model.")
        if unused := [key for key in notes["unexpected_keys"] if "embed_positions" not in key]:
            raise self.unsupported(f"it has weights that its family lacks, such as {min(unused)}")
        return model.eval()

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        return self.tokenizer.get_vocab() | getattr(self.tokenizer, "lang_token_to_id", {})

    def inconsistent(self, detail: str) -> InputError:
        return InputError(f"The files of {self.name} do not fit together: {detail}. {_COPY_AGAIN}")

    def unsupported(self, detail: str) -> UsageError:
        return UsageError(f"{self.name} is a variant that nodemt cannot import: {detail}. Use another model.")

    @contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        logging = self._library.utils.logging
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        try:
            yield
        except Exception as error:  # the hub's client and each file's parser have their own kinds
            if isinstance(error, NodemtError) or is_out_of_memory(error):
                raise
            remedy = (
                _COPY_AGAIN
                if Path(self.name).exists()
                else "Check the name and the network, or download the model elsewhere and name its folder."
            )
            cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
            raise InputError(f"Cannot read the {part} of {self.name} ({cause}). {remedy}") from error
        finally:
            logging.set_verbosity(verbosity)
