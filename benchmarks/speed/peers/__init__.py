"""The peers that run as processes of their own. None imports Outlane."""
