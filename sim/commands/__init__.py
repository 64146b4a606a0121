"""The `ldls` subcommands that drive the simulator."""
