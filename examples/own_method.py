"""A method of your own: solve for the aligned face through the operator, then refine that.

lineament restore frames --burst --method examples/own_method.py:direct -o out
"""

import lineament
from lineament.physics import Shade
from lineament.solvers import tikhonov


@lineament.register_method("direct")
def direct(problems, request):
    solved = []
    for problem in problems:
        seen, start = problem.observation, problem.measured
        operator = Shade(seen.valid) @ problem.operator
        # For an ordinary camera the operator acts on sRGB values, so nothing needs decoding.
        misfit = seen.valid * (seen.frames - problem.surround) - operator(start)
        weight = 0.5 * len(seen.frames) * (seen.squares[0].side / 256) ** 2
        solved.append(problem.with_estimate(start + tikhonov(operator, misfit, weight, steps=5)))
    return lineament.anchored(solved, request)
