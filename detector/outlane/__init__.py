"""Streaming anomaly detection at the false-alarm rate you ask for."""
