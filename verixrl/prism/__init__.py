"""PRISM and JANI: reading, building and writing."""
