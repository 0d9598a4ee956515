"""`python -m verixrl`."""

from verixrl.cli import main

main()
