"""From evidence to action: classifiers of known faults, posteriors, and the rule of least risk."""
