"""The subcommands of `ldls` that run or inspect the extender."""
