"""Everything that touches the outside: the command line, Kafka, formats and metrics."""
