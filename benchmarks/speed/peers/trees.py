"""river's scaler with HalfSpaceTrees, at its defaults."""

from river import anomaly, compose, preprocessing


def half_space_trees(records):
    """The pipeline, having learned the records. It takes numbers only."""
    model = compose.Pipeline(preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(seed=0))
    for record in records:
        model.learn_one(record)
    return model
