from unittest import mock

import nodemt_cli
from nodemt_cli.decoding import batch_decoder, batched_backend


def test_a_wide_beam_gets_smaller_batches_and_shorter_pieces(toy_run, monkeypatch):
    model, search, shapes = nodemt_cli.load(toy_run), batch_decoder.BatchDecoder.search, []
    monkeypatch.setattr(batched_backend, "BATCH_SCORES", 2 * 1000 * model.network.output.out_features)

    def noting(self, segments):
        shapes.append((len(segments), max(len(segment.tokens) for segment in segments)))
        return search(self, segments)

    with mock.patch.object(batch_decoder.BatchDecoder, "search", noting):
        model.translate(["uno"] * 5 + ["dos " * 78], beam=1000, max_len_b=1, as_is=True)
    assert tuple(map(max, zip(*shapes, strict=True))) == (2, 39)
