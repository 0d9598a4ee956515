"""Gymnasium: exact tracing, batches of runs, and models that are estimated from runs."""
