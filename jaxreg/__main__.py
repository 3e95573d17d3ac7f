"""`python -m jaxreg`, which also works in a checkout that is not installed."""

from jaxreg.cli import main

main()
