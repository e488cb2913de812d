"""The subcommands of hfo-marl that need more than a few lines."""
