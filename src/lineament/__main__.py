"""`python -m lineament`."""

from lineament.app.cli import main

main()
