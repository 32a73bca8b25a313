"""What a model is, and what it would have done, for people to read."""
