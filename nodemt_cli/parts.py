"""The public building blocks for architectures of your own. Importing this loads torch."""

from nodemt_cli.data.language import Language
from nodemt_cli.layers.encoders import LastState, RnnEncoder
from nodemt_cli.layers.interfaces import Decoder, Memory, State, Step
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.rnn_decoders import RnnDecoder
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.words import WordTable

__all__ = [
    "Decoder",
    "Language",
    "LastState",
    "Memory",
    "OutputLayer",
    "RnnDecoder",
    "RnnEncoder",
    "Seq2Seq",
    "State",
    "Step",
    "WordTable",
]
