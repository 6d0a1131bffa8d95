"""Reference text that stays out of a prompt until it is needed."""
