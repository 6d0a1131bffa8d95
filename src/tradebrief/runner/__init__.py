"""The one way in which every role builds its prompt and calls a model."""
