"""The value of a PRISM property on a model: exact, or in a proven enclosure."""
