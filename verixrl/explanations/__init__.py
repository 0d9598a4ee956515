"""`explain`: the formulas that say what an agent is trying to do."""
