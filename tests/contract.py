"""scikit-learn's estimator checks, with an adapter for models whose domain is restricted."""

import numpy as np
from sklearn.utils.estimator_checks import check_estimator


class InDomain:
    """Mix in before a model, and define `into_domain`, to map the checks' data into its domain."""

    def into_domain(self, values):
        raise NotImplementedError

    def _mapped(self, data):
        try:
            values = np.asarray(data)
            values = values if values.dtype.kind == "c" else values.astype(float)
        except (TypeError, ValueError):
            return data  # The model must refuse it in its own words.
        if values.dtype.kind == "c" or values.ndim == 0:
            return data
        with np.errstate(all="ignore"):
            return np.where(np.isfinite(values), self.into_domain(values), values)

    def _read(self, X, **options):
        return super()._read(self._mapped(X), **options)


def assert_passes_checks(model, expected_failures=None):
    """`expected_failures` maps a check's name to the mathematical reason why it must fail."""
    expected = expected_failures or {}
    results = check_estimator(model, expected_failed_checks=expected, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(expected)
