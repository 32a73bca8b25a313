import numpy as np
import pytest

from outlane.arrays import MISSING
from outlane.explanation.groups import Groups


@pytest.mark.parametrize("count", [1, 5, 32, 70])
def test_a_record_joins_the_group_of_least_capped_cost(count):
    rng = np.random.default_rng(count)
    priors, rarities = rng.uniform(0, 3, count), rng.uniform(0, 12, (4, count))
    means, deviations = rng.normal(size=(6, count)), rng.uniform(0.1, 1, (6, count))
    tables = (table.astype(np.float32) for table in (priors, means, deviations, rarities))
    values = np.where(rng.random((200, 6)) < 0.1, np.nan, rng.normal(size=(200, 6)))
    entries = rng.integers(MISSING, 4, (200, 1))

    costs = 0.5 * ((values[..., None] - means) / deviations) ** 2 + np.log(deviations)
    costs = priors + np.nansum(np.minimum(costs, 5 + np.minimum(costs / 100, 1)), axis=1)
    costs += np.minimum(rarities, 8)[entries[:, 0]] * (entries != MISSING)
    assert (Groups(*tables, np.array([0, 4])).assign(values, entries) == costs.argmin(1)).all()
