"""Why an agent fails, how agents differ, and the fewest changes that meet a requirement."""
