"""CSV as people save it: `layout` reads its head, `records` cuts it, `cells` fills tables."""
