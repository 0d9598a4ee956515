"""One function for each command, and the public result types."""
