"""`python -m qfusion`, for where the `qfusion` command is not on the PATH."""

from qfusion.cli import main

main()
