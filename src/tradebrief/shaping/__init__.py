"""Trading state as typed models, and the sections that show them."""
