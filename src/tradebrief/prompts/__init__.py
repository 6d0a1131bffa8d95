"""Sections, budgets and the fitter. Nothing here knows about trading."""
