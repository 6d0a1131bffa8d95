"""Chat histories of any provider: read, paired, ranked, shortened and written back."""
