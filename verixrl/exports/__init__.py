"""`export`: models, local problems and chains for PRISM and Storm."""
