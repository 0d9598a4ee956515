"""The model type and the other values that every package shares."""
