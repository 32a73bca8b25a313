"""`python -m outlane_connectors` is the `outlane` command."""

from outlane_connectors.cli import launch

raise SystemExit(launch())
