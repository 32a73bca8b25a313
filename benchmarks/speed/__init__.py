"""Every interface, timed beside the best that a user could do without Outlane."""
