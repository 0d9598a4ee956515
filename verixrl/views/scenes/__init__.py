"""What to draw on a map, decided once for both the report and the figures."""
