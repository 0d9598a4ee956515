"""Temporal-logic explanations: formulas, automata, products, scores, search and English."""
