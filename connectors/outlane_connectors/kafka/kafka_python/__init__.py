"""The client interface over kafka-python."""
