"""The client interface over confluent-kafka, which wraps librdkafka."""
