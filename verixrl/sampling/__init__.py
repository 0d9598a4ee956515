"""`sample`: a finite model that is estimated from a simulator."""
