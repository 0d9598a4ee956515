"""One language for conditions, properties and formulas; their automata; and the product."""
