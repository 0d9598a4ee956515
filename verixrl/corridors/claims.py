"""The values behind an answer, as claims for Storm to check."""

from dataclasses import replace
from functools import cache, partial

from verixrl.core.arrays import Ints, locate
from verixrl.corridors import programs
from verixrl.corridors.benchmark import Benchmark
from verixrl.corridors.local import Local
from verixrl.formats.prism import Program, discounted, following, program_of, value_query
from verixrl.solvers import Solution, Values
from verixrl.storm.opinion import Claim

# Storm's exact engine solves the whole augmented model in milliseconds up to this size.
_AUGMENTED_LIMIT = 200


class Claims:
    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self._program = cache(partial(program_of, benchmark.mdp))

    def of_benchmark(self) -> list[Claim]:
        benchmark = self.benchmark
        claims = [
            Claim(
                what="the best value",
                mdp=benchmark.mdp,
                solution=benchmark.optimum,
                program=lambda: discounted(self._program()),
                query=value_query,
                payoffs=benchmark.optimum.values.take,
                optimal=True,
            )
        ]
        if (policy := benchmark.policy) is not None:
            chain, states = policy.chain(), benchmark.solution.states
            claims.append(
                replace(
                    claims[0],
                    what="the agent's value",
                    mdp=chain,
                    solution=Solution(states, benchmark.values, states),
                    program=lambda: discounted(program_of(chain)),
                    payoffs=benchmark.values.take,
                )
            )
        return claims

    def of_option(self, local: Local) -> list[Claim]:
        benchmark, name = self.benchmark, f"route {local.corridor.route[:40]}".strip()

        def alternative() -> Program:
            small = benchmark.mdp.n_states <= _AUGMENTED_LIMIT
            chain = programs.alternative_chain if small else programs.chain_until_exit
            return discounted(chain(self._program(), local))

        def local_problem() -> Program:
            program = self._program()
            if local.substitute is not None:
                program = following(program, local.solution.choices)
            return discounted(programs.local_problem(program, local))

        def reached(exits: Ints) -> Values:
            return Values.indicator(locate(local.corridor.terminal, exits) >= 0)

        claim = partial(Claim, mdp=benchmark.mdp, query=value_query, optimal=False)
        return [
            claim(
                what=f"the local value of {name}",
                solution=local.solution,
                program=local_problem,
                payoffs=local.payoffs,
                optimal=local.substitute is None,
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
                brisk=True,
            ),
        ]
