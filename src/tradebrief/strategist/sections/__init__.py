"""The strategist's providers: each turns a `Brief` into one section, or None."""
