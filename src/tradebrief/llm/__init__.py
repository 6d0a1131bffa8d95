"""Calling models and reading their replies."""
