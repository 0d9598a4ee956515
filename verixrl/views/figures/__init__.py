"""Matplotlib figures, sized for a paper."""
