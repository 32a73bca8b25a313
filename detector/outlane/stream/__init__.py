"""All that changes as records pass: context, adaptation, drift and incidents."""
