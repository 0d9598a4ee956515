"""What the two simulator examples share: explaining a sampled agent against its true formula."""

from poster_tasks import standing

import verixrl


def explain_sampled(sampled, truth: str):
    """The true formula's place, and its probability in the model beside the simulator's."""
    found = verixrl.explain(sampled.model, sampled.agent)
    place, group = standing(found, truth)
    (comparison,) = verixrl.explain(sampled.model, sampled.agent, formulas=truth).caveat.comparisons
    rank = f"place {place}, in a group of {len(group)}" if place else "no leading place"
    print(sampled, found, f"The true formula has {rank}.\n{comparison}\n", sep="\n\n")
    return place, comparison
