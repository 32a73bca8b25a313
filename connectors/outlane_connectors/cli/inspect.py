"""`outlane inspect`."""

from outlane_connectors.terminal import plain


def inspect(model: str) -> None:
    """Describe a model in plain words: its fields, clusters, classes, costs and calibration.

    Parameters
    ----------
    model
        A file from `outlane train`.
    """
    from outlane import model_file
    from outlane_connectors.cli.model_summary import summarise

    print(plain("\n".join(summarise(model_file.load(model)))))
