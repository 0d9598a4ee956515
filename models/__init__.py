"""The bundled models, installed as ``verixrl.models``."""
