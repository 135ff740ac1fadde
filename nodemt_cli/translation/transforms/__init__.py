"""The transforms of a sentence. They are applied in this order, and restored in reverse."""

from nodemt_cli.translation.transforms.casing import Casing
from nodemt_cli.translation.transforms.edges import Edges
from nodemt_cli.translation.transforms.informal import InformalTyping
from nodemt_cli.translation.transforms.letters import MissingCapitals
from nodemt_cli.translation.transforms.numbers import Numbers
from nodemt_cli.translation.transforms.quotes import Quotes
from nodemt_cli.translation.transforms.terms import Terms

TRANSFORMS = (Quotes, Casing, InformalTyping, Edges, Terms, Numbers, MissingCapitals)
