"""Tables, logs and JSON, and safe reading and writing of files."""
