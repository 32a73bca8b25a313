"""What each key's numbers should be at this time, and how that follows the stream."""
