"""`train`: an agent for a reward or a formula, with its true value."""
