"""scikit-learn's IsolationForest with its defaults, and the quickest encoding of each input.

As a script, it is what `outlane score` replaces:  forest.py FOREST RATE DATA
"""

import pickle
import sys
from itertools import chain
from operator import itemgetter
from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest


class Forest:
    def __init__(self, frame):
        texts = [name for name, dtype in frame.schema.items() if not dtype.is_numeric()]
        self.values = {name: frame[name].unique().sort().to_list() for name in texts}
        self.codes = {
            name: {v: i for i, v in enumerate(known)} for name, known in self.values.items()
        }
        self.numbers = [name for name in frame.columns if name not in texts]
        self.columns = self.numbers + texts
        matrix = self.from_polars(frame)
        self.model = IsolationForest(random_state=0).fit(matrix)
        self.training_scores = self.score(matrix)

    def score(self, matrix):
        return -self.model.score_samples(matrix)

    def threshold(self, rate):
        return np.quantile(self.training_scores, 1 - rate)

    def from_polars(self, frame):
        import polars as pl

        codes = [
            pl.col(name).cast(pl.Enum(known), strict=False).to_physical()
            for name, known in self.values.items()
        ]
        return frame.select(*self.numbers, *codes).cast(pl.Float32).to_numpy(order="c")

    def from_pandas(self, frame):
        import pandas as pd

        codes = {
            name: pd.Index(known).get_indexer(frame[name]) for name, known in self.values.items()
        }
        return frame.assign(**codes)[self.columns].to_numpy(np.float32)

    def from_records(self, records):
        cells = chain.from_iterable(map(itemgetter(*self.numbers), records))
        numbers = np.fromiter(cells, np.float32).reshape(len(records), -1)
        codes = [[code.get(r[name], -1) for r in records] for name, code in self.codes.items()]
        return np.column_stack([numbers, *codes]) if codes else numbers

    def save(self, path):
        Path(path).write_bytes(pickle.dumps(self))


def load(path):
    return pickle.loads(Path(path).read_bytes())


def main(model, rate, data):
    import polars as pl

    forest = load(model)
    read = pl.read_parquet if data.endswith(".parquet") else pl.read_csv
    scores = forest.score(forest.from_polars(read(data, columns=forest.columns)))
    verdicts = pl.DataFrame({"score": scores}).with_row_index("row")
    verdicts.filter(pl.col("score") > forest.threshold(float(rate))).write_ndjson(sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
