"""The solvers' Runge-Kutta coefficients. The tests hold them to torchdiffeq's."""

from typing import NamedTuple

Weights = tuple[float, ...]


class Tableau(NamedTuple):
    """Each row weighs the slopes before it. An adaptive solver's `error` also weighs the slope at the end."""

    stages: tuple[Weights, ...]  # all but the first, which is the step's start
    result: Weights
    error: Weights = ()
    order: int = 0


TABLEAUX = {
    "euler": Tableau((), (1,)),
    "midpoint": Tableau(((1 / 2,),), (0, 1)),
    "heun3": Tableau(((1 / 3,), (0, 2 / 3)), (1 / 4, 0, 3 / 4)),
    "rk4": Tableau(((1 / 3,), (-1 / 3, 1), (1, -1, 1)), (1 / 8, 3 / 8, 3 / 8, 1 / 8)),
    "adaptive_heun": Tableau(((1,),), (1 / 2, 1 / 2), (1 / 2, -1 / 2, 0), order=2),
    "bosh3": Tableau(
        ((1 / 2,), (0, 3 / 4)), (2 / 9, 1 / 3, 4 / 9), (-5 / 72, 1 / 12, 1 / 9, -1 / 8), order=3
    ),
    "dopri5": Tableau(
        (
            (1 / 5,),
            (3 / 40, 9 / 40),
            (44 / 45, -56 / 15, 32 / 9),
            (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
            (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
        ),
        (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
        (71 / 86400, 0, -142 / 50085, 71 / 2880, -5751 / 169600, 44 / 1575, -1 / 60),  # Shampine's
        order=5,
    ),
}
