"""Ways to show a result. Each returns what it makes, and prints nothing."""
