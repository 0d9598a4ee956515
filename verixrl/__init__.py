"""Explain reinforcement-learning agents, and prove the explanation."""

import sys

import lazy_loader

# The names in __init__.pyi are imported on first use, so that `verixrl --help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if "IPython" in sys.modules:
    from verixrl.views.notebook import register

    register()
