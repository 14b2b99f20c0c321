"""One module per command, each exporting `command`; a package is a group of subcommands."""
