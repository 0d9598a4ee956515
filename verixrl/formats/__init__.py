"""Text formats: PRISM, JSON, and safe reading and writing of files."""
