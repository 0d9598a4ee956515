"""Corridor options: the routes an agent could take, and what is guaranteed of each."""
