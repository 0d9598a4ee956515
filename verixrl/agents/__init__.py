"""Q-learning, and agents trained elsewhere: tables, networks and callables become a `Policy`."""
