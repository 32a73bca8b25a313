"""Why a record is an alert, and what sets each cluster apart."""
