"""Sources of models: each turns a file or a name into an `Mdp`."""
