"""`python -m outlane_connectors` is the `outlane` command."""

from outlane_connectors.cli import main

raise SystemExit(main())
