from collections.abc import Callable
from itertools import pairwise

from torch import Tensor

from nodemt_cli import parts, register_solver


@register_solver("ralston")
class Ralston(parts.RungeKutta):
    stages = ((2 / 3,),)
    result = (1 / 4, 3 / 4)


@register_solver("implicit-midpoint")
def implicit_midpoint(f: Callable[[float, Tensor], Tensor], x: Tensor, times: list[float]) -> Tensor:
    for t, end in pairwise(times):
        slope = f(t, x)
        for _ in range(3):  # fixed-point iterations
            slope = f((t + end) / 2, x + (end - t) / 2 * slope)
        x = x + (end - t) * slope
    return x
