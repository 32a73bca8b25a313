"""One small interface to Kafka, two clients behind it, and the embedded broker."""
