"""The one-class model: clusters, landmarks and margins, learned from normal rows."""
