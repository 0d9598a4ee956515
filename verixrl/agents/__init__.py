"""An adapter for each kind of agent, its exact policy on a model, and Q-learning."""
