"""The public building blocks for plug-ins. Importing this loads torch."""

from nodemt_cli.data.language import Language
from nodemt_cli.data.tokens import Tokens, spell_vocabulary
from nodemt_cli.layers.dropout import Dropout
from nodemt_cli.layers.encoders import LastState, RnnEncoder
from nodemt_cli.layers.interfaces import Decoder, Memory, State, Step, attend, attention_bias
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.pointer import Pointer
from nodemt_cli.layers.positions import add_positions
from nodemt_cli.layers.rnn_decoders import InputFeedingDecoder, RnnDecoder
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.speller import Speller
from nodemt_cli.layers.sublayers import CrossAttention, FeedForward, SelfAttention, TransformerShape
from nodemt_cli.layers.transformer import EncoderLayer, TransformerDecoder, TransformerEncoder
from nodemt_cli.layers.words import CharacterCnn, CharacterWords, Highway, WordTable
from nodemt_cli.ode.block import OdeBlock
from nodemt_cli.ode.fields import TimeConcatenated
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.ode.solution import Solution, add_loss
from nodemt_cli.ode.solvers import RungeKutta

__all__ = [
    "CharacterCnn",
    "CharacterWords",
    "CrossAttention",
    "Decoder",
    "Dropout",
    "EncoderLayer",
    "FeedForward",
    "Highway",
    "InputFeedingDecoder",
    "Language",
    "LastState",
    "Memory",
    "OdeBlock",
    "OdeOptions",
    "OutputLayer",
    "Pointer",
    "RnnDecoder",
    "RnnEncoder",
    "RungeKutta",
    "SelfAttention",
    "Seq2Seq",
    "Solution",
    "Speller",
    "State",
    "Step",
    "TimeConcatenated",
    "Tokens",
    "TransformerDecoder",
    "TransformerEncoder",
    "TransformerShape",
    "WordTable",
    "add_loss",
    "add_positions",
    "attend",
    "attention_bias",
    "spell_vocabulary",
]
