"""Gymnasium: transition tables, and models that are estimated from runs."""
