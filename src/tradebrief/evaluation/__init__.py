"""Measuring what prompts keep, and how a model does on them."""
