"""Sections that show trading state. The roles choose among them and set their priorities."""
