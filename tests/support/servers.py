"""Made-up server records, with numbers and categories."""

import numpy as np
import pandas as pd


def servers(rows=600, seed=0):
    """Two kinds of traffic: quick reads, and slow, large writes."""
    rng = np.random.default_rng(seed)
    writes = rng.random(rows) < 0.3
    return pd.DataFrame(
        {
            "latency_ms": np.where(writes, rng.normal(90, 8, rows), rng.normal(40, 4, rows)).round(
                2
            ),
            "bytes": np.where(writes, rng.normal(9000, 900, rows), rng.normal(500, 60, rows)).round(
                1
            ),
            "cpu": rng.normal(0.4, 0.05, rows).round(3),
            "method": np.where(writes, "PUT", "GET"),
            "region": rng.choice(["north", "south"], rows),
        }
    )


USUAL = {"latency_ms": 41.0, "bytes": 510.0, "cpu": 0.4, "method": "GET", "region": "north"}
SLOW = USUAL | {"latency_ms": 912.0}
