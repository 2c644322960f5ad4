"""`python -m agentsd_cli`."""

from agentsd_cli.main import main

main()
