"""The only importer of stormpy. No Storm object leaves this package.

Storm can kill or hang the interpreter, so call these functions inside a `Job`.
"""
