"""From bytes to `Table`s: Kafka messages in `messages`, files in `files`."""
