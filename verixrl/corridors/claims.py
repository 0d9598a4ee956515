"""The values behind an answer, as claims for Storm to check."""

from functools import cache, partial

from verixrl.core.arrays import Ints, locate
from verixrl.core.rationals import Rationals
from verixrl.corridors import programs
from verixrl.corridors.benchmark import Benchmark
from verixrl.corridors.local import Local
from verixrl.formats.prism import Program, discounted, program_of, value_query
from verixrl.solvers import Values
from verixrl.storm.opinion import Claim

# Storm's exact engine solves the whole augmented model in milliseconds up to this size.
_AUGMENTED_LIMIT = 200


class Claims:
    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self._program = cache(partial(program_of, benchmark.mdp))

    def of_benchmark(self) -> list[Claim]:
        benchmark = self.benchmark
        return [
            Claim(
                what="the best value",
                mdp=benchmark.mdp,
                solution=benchmark.solution,
                program=lambda: discounted(self._program()),
                query=value_query,
                payoffs=benchmark.values.take,
                optimal=True,
            )
        ]

    def of_option(self, local: Local) -> list[Claim]:
        benchmark, name = self.benchmark, f"route {local.corridor.route[:40]}".strip()

        def alternative() -> Program:
            small = benchmark.mdp.n_states <= _AUGMENTED_LIMIT
            chain = programs.alternative_chain if small else programs.chain_until_exit
            return discounted(chain(self._program(), local))

        def reached(exits: Ints) -> Values:
            return Values.of(Rationals.where(locate(local.corridor.terminal, exits) >= 0, 1))

        claim = partial(Claim, mdp=benchmark.mdp, query=value_query, optimal=False)
        return [
            claim(
                what=f"the local value of {name}",
                solution=local.solution,
                program=lambda: discounted(programs.local_problem(self._program(), local)),
                payoffs=local.payoffs,
                optimal=True,
            ),
            claim(
                what=f"the alternative policy's value for {name}",
                solution=local.alternative,
                program=alternative,
                payoffs=benchmark.values.take,
            ),
            claim(
                what=f"the success probability of {name}",
                solution=local.success,
                program=lambda: programs.chain_until_exit(self._program(), local),
                query=programs.success_query,
                payoffs=reached,
                discounted=False,
            ),
        ]
