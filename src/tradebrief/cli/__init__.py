"""Argument handling and printing. Each command is a module with `add_arguments` and `run`."""
