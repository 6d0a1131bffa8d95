"""Files, tables, times, pointers and errors. Nothing here knows about prompts or trading."""
