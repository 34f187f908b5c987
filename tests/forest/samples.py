"""Small data sets with every kind of column that the engine treats differently."""

import numpy as np


def mixed_covariates(generator, rows, missing=True):
    X = np.column_stack(
        [
            generator.normal(size=rows),
            generator.integers(0, 2, rows),
            generator.integers(0, 7, rows),
            np.clip(generator.normal(size=rows), 0, 1.5),
            generator.integers(0, 150, rows),
            generator.random(rows) < 0.03,
            *generator.random((4, rows)),
        ]
    )
    if missing:
        X[:, [2, 3, 7]] = np.where(generator.random((rows, 3)) < 0.15, np.nan, X[:, [2, 3, 7]])
    return X


def experiment(seed, rows, missing=True, continuous=False):
    generator = np.random.default_rng(seed)
    X = mixed_covariates(generator, rows, missing)
    w = generator.normal(size=rows) if continuous else generator.integers(0, 2, rows).astype(float)
    y = X[:, 6] + np.isnan(X[:, 3]) + w * (X[:, 0] > 0) + generator.standard_t(4, rows)
    return X, y, w
