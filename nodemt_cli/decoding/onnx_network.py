"""An exported model's graphs in ONNX Runtime, and their state while they decode a batch."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from nodemt_cli.core.errors import import_extra
from nodemt_cli.data.open_vocabulary import WORD_POSITIONS, OpenVocabulary, padded_ids
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, UNK
from nodemt_cli.decoding.engine import Sentences
from nodemt_cli.model.onnx_file import OnnxModel, damaged
from nodemt_cli.search.interfaces import Continuations
from nodemt_cli.text.factors import ORDINARY, factors_of

Arrays = dict[str, np.ndarray]


class Session:
    """One graph. Any number of threads may run it at once."""

    def __init__(self, graph: bytes, threads: int, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import; otherwise it reports to its maker
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.enable_mem_pattern = False  # it would keep a plan for every shape
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._path = path
        try:
            session = runtime.InferenceSession(graph, options, ["CPUExecutionProvider"], enable_fallback=0)
        except Exception as error:
            raise self._explained(error) from error
        # Its Python wrapper keeps a copy of the graph, and checks each input again on every call.
        self._session = session._sess
        self.inputs = [given.name for given in session.get_inputs()]
        self.outputs = [result.name for result in session.get_outputs()]

    def __call__(self, arrays: Mapping[str, np.ndarray]) -> Arrays:
        """Run the graph on those of the arrays that it reads."""
        try:
            results = self._session.run(self.outputs, {name: arrays[name] for name in self.inputs}, None)
        except Exception as error:
            raise self._explained(error) from error
        return dict(zip(self.outputs, results, strict=True))

    def _explained(self, error: Exception) -> Exception:
        """ONNX Runtime's errors have no common base, and only their wording shows a lack of memory."""
        is_full = (
            isinstance(error, MemoryError) or "allocate memory" in str(error) or "bad_alloc" in str(error)
        )
        return MemoryError() if is_full else damaged(self._path)


class Words:
    """One side's word vectors: a table, and for a character model a graph for any other spelling."""

    def __init__(self, model: OnnxModel, side: str, graph: Session | None) -> None:
        self.size, self.graph = len(getattr(model, side).words), graph
        self._vectors, self._scales = model.tables[f"{side}_vectors"], model.tables.get(f"{side}_scales")

    def rows(self, rows: np.ndarray) -> np.ndarray:
        vectors = self._vectors.take(rows, axis=0)
        return vectors if self._scales is None else vectors * self._scales.take(rows, axis=0)

    def of_spellings(self, spellings: np.ndarray) -> np.ndarray:
        if self.graph is None or not len(spellings):
            return self.rows(np.full(len(spellings), UNK))
        return self.graph({"spellings": spellings})["vectors"]

    def of_ids(self, ids: np.ndarray, rare: np.ndarray) -> np.ndarray:
        """Look up ids of any shape. Those past the vocabulary index the vectors `rare`."""
        if not len(rare):
            return self.rows(np.minimum(ids, self.size - 1))  # a hypothesis of probability 0 may be past it
        is_rare = ids >= self.size
        vectors = self.rows(np.where(is_rare, UNK, ids))
        vectors[is_rare] = rare.take(ids[is_rare] - self.size, axis=0, mode="clip")
        return vectors


class OnnxNetwork:
    """A model's sessions and tables. It keeps no state, so all threads share one."""

    def __init__(self, model: OnnxModel, threads: int, path: Path) -> None:
        self.model = model
        # Each session has its own copy of the weights, so the file's are released.
        sessions = {name: Session(model.graphs.pop(name), threads, path) for name in list(model.graphs)}
        try:
            self.start, self.step, self.output = (sessions[name] for name in ("start", "step", "output"))
            self.speller, self.copies = sessions.get("speller"), "choice" in self.step.outputs
            self.source_words = Words(model, "source", sessions.get("source_words"))
            self.target_words = Words(model, "target", sessions.get("target_words"))
            self.width = self._trial()
        except (LookupError, ValueError, TypeError) as error:
            raise damaged(path) from error

    def _trial(self) -> int:
        """Take a step with each side's last word, to see that the parts fit. Return the number of logits."""
        source, target = self.model.source.words, self.model.target.words
        decoding = Decoding(self, [source.tokens[-1:]], OpenVocabulary(self.model.target))
        decoding.advance(np.array([len(target) - 1]))
        logits = decoding.logits()
        logits.take(len(target) - 1)
        return logits.shape[1]

    def spell(self, features: np.ndarray) -> np.ndarray:
        """Spell words greedily from features [words, dim]: [words, WORD_POSITIONS + 2], never empty."""
        assert self.speller
        spellings = np.full((len(features), WORD_POSITIONS + 2), PAD)
        spellings[:, 0] = BOS
        rows, hidden, cell = np.arange(len(features)), features, features
        for position in range(1, WORD_POSITIONS + 1):
            step = self.speller({"latest": spellings[rows, position - 1], "hidden": hidden, "cell": cell})
            step["logits"][:, [PAD, BOS, UNK, PAD if position > 1 else EOS]] = -np.inf
            spellings[rows, position] = latest = step["logits"].argmax(axis=1)
            rows, hidden, cell = (x[latest != EOS] for x in (rows, step["next_hidden"], step["next_cell"]))
            if not len(rows):
                break
        return spellings


class Decoding:
    """One network's state for a batch. `arrays` holds all that its graphs have given, by name."""

    def __init__(self, network: OnnxNetwork, sentences: Sentences, vocabulary: OpenVocabulary) -> None:
        self.network, self._vocabulary, model = network, vocabulary, network.model
        source = self._source(sentences)
        if network.copies:
            subwords = model.source.pipeline.subwords
            source["factors"] = padded_ids([[*factors_of(words, subwords), ORDINARY] for words in sentences])
            source["copy_ids"] = padded_ids([[*map(vocabulary.index, words), EOS] for words in sentences])
        self.arrays = arrays = network.start(source)
        self._per_sentence = [name for name in arrays if name.startswith("sentence")]
        self._renewed = [(name, f"next_{name}") for name in arrays if name.startswith("hypothesis")]
        if network.copies:
            arrays["copy_ids"] = source["copy_ids"]
            self._per_sentence.append("copy_ids")
        arrays |= {"rows": np.arange(len(sentences)), "position": np.zeros((1, 1), np.int64)}
        self._rare: np.ndarray | None = None
        for row in range(model.prompts.before_target):
            self._step(network.target_words.rows(np.full(len(sentences), len(model.target.words) + row)))

    def _source(self, sentences: Sentences) -> Arrays:
        words, (before, after, _) = self.network.source_words, self.network.model.prompts
        vocabulary = OpenVocabulary(self.network.model.source)
        # A prompt's vectors follow the table's words, and are looked up as rare words are.
        prompt = list(range(words.size, words.size + before + after))
        index = vocabulary.index if words.graph else vocabulary.language.words.index
        ids = padded_ids([[*prompt[:before], *map(index, own), EOS, *prompt[before:]] for own in sentences])
        vectors = (
            words.of_ids(ids, words.of_spellings(vocabulary.spellings())) if words.graph else words.rows(ids)
        )
        return {"vectors": vectors, "bias": np.where(ids == PAD, np.float32(-np.inf), np.float32(0))}

    def advance(self, tokens: np.ndarray) -> None:
        """Read one token for each hypothesis."""
        arrays, network, words = self.arrays, self.network, self.network.target_words
        if self._rare is None:  # by now, every model of an ensemble has added the words that it can copy
            self._rare = words.of_spellings(self._vocabulary.spellings())
        vectors = words.of_ids(tokens, self._rare)
        # The decoder never reads <unk> in training, but the word's spelling.
        if network.speller and "features" in arrays and (unknown := tokens == UNK).any():
            spellings = network.spell(arrays["features"][arrays["rows"][unknown]])
            vectors[unknown] = words.of_spellings(spellings[:, :WORD_POSITIONS])
        arrays["tokens"] = tokens
        self._step(vectors)

    def _step(self, vectors: np.ndarray) -> None:
        arrays = self.arrays
        arrays["vectors"] = vectors
        arrays |= self.network.step(arrays)
        for name, renewed in self._renewed:
            arrays[name] = arrays[renewed]
        arrays["rows"] = np.arange(len(vectors))
        arrays["position"] += 1

    def select(self, rows: np.ndarray, sentences: np.ndarray | None) -> None:
        """The next step gathers the hypotheses' state itself."""
        self.arrays["rows"] = rows
        if sentences is not None:
            for name in self._per_sentence:
                self.arrays[name] = self.arrays[name].take(sentences, axis=0)

    @property
    def columns(self) -> np.ndarray:
        """The target ids [hypotheses, positions] that the pointer would write."""
        ids = self.arrays["copy_ids"]
        return ids.repeat(len(self.arrays["features"]) // len(ids), axis=0)

    def best(self, count: int) -> Continuations:
        """Return each hypothesis's best tokens. Every rare word's id must be below the network's `width`."""
        output = self._output(count, self.columns if self.network.copies else None)
        return Continuations(output["tokens"], output["log_probs"])

    def logits(self) -> np.ndarray:
        return self._output(1, np.zeros_like(self.columns) if self.network.copies else None)["logits"]

    def _output(self, count: int, columns: np.ndarray | None) -> Arrays:
        self.arrays["count"] = np.array([count])
        if columns is not None:
            self.arrays["columns"] = columns
        return self.network.output(self.arrays)
