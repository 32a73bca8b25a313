"""CSV as people save it: `layout` reads the head, `records` cuts rows, `cells` fills tables."""
