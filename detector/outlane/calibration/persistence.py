"""How much high scores cluster, and so how much less each one says."""

import numpy as np

from outlane.arrays import Floats, Ints

_MOST_ROWS = 20_000
_HIGH, _LONGEST_LAG, _MOST_PERSISTENCE = 0.1, 100, 0.98


def persistence(scores: Floats, key: Ints) -> float:
    """`1 − 1/τ`, where τ records of a key tell as much as one independent record would.

    τ = 1 + 2 Σ ρ(lag), with ρ the autocorrelation of being among the highest scores. Too few rows
    would alert to measure it on alerts, and rarer events cluster less.
    """
    order = np.argsort(key, kind="stable")[-_MOST_ROWS:]
    scores, key = scores[order], key[order]
    high = scores > np.quantile(scores, 1 - _HIGH)
    share, correlations = high.mean(), [0.0]
    for lag in range(1, _LONGEST_LAG):
        followed = high[lag:][high[:-lag] & (key[lag:] == key[:-lag])]
        if len(followed) < 10 or followed.mean() < share + 2.5 * np.sqrt(share / len(followed)):
            break
        correlations.append((followed.mean() - share) / (1 - share))
    # Where keys are too short to show more than a lag or two, those are the better guide.
    found = max(1 - 1 / (1 + 2 * sum(correlations)), *correlations)
    return float(min(found, _MOST_PERSISTENCE))
