"""One module for each subcommand, holding a click command called `command`."""
