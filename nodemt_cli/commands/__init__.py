"""One file per subcommand: parse, call, show."""
