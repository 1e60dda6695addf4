"""A small job for every model. Run as a module, it writes any model file fixture that is absent."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import lattinet
from lattinet._catalog import MODELS
from lattinet.io.models import VERSION

DATA = Path(__file__).parents[1] / "data"
FIXTURES = DATA / f"models-v{VERSION}"

_rng = np.random.RandomState(0)  # Unlike a Generator's, this stream is frozen for good.
_classes = np.arange(90) % 3
GRADED = pd.DataFrame(
    (_rng.random_sample((90, 4)) * 0.4 + np.eye(4)[_classes] * 0.55).round(3),
    columns=["depth", "größe", "flow rate", "=x"],
)
BITS = pd.DataFrame(np.hstack([np.eye(6), _rng.randint(0, 2, (6, 18))])).add_prefix("bit")
MIXED = GRADED.assign(site=np.take(["01", "1", "NA"], _classes))
LABELS = pd.Series(np.take(["01", "1", "yes"], _classes), name="kind")
TARGETS = pd.DataFrame({"low": GRADED.min(axis=1), "high": GRADED.max(axis=1)})

# The parameters, inputs and targets of each job.
JOBS = {
    "AutoassociativeMemory": ({"algebra": "log", "side": "M", "offset": 2}, GRADED, None),
    "HeteroassociativeMemory": ({"algebra": "ratio", "offset": 1}, GRADED, TARGETS),
    "KernelMemory": ({}, BITS, None),
    "EmpiricalKernelMemory": ({}, GRADED[:20], None),
    "PairwiseMemory": ({}, GRADED, LABELS),
    "HopfieldNetwork": ({}, 2 * BITS[:2] - 1, None),
    "RobustMemory": ({}, GRADED, None),
    "RecurrentFuzzyPerceptron": ({"solver": "delta"}, GRADED, np.where(_classes == 0, "on", "off")),
    "Instar": ({}, GRADED, TARGETS),
    "Outstar": ({}, GRADED, TARGETS),
    "KohonenMap": ({"shape": (3, 4), "grid": "hexagonal"}, GRADED, None),
    "Counterpropagation": ({}, GRADED, LABELS),
    "ART1": ({}, BITS, None),
    "FuzzyART": ({}, GRADED * 10, None),
    "FuzzyARTMAP": ({}, GRADED * 10, LABELS),
    "LatticeClassifier": ({}, MIXED, LABELS),
    "LatticeRegressor": ({}, MIXED, TARGETS["high"]),
    "TakagiSugenoRegressor": ({"n_rules": 4}, MIXED, TARGETS["high"]),
    "LatticeImputer": ({}, GRADED, None),
    "FuzzyMultilayerPerceptron": ({}, GRADED, LABELS),
    "LinguisticPerceptron": ({}, GRADED, np.where(_classes == 0, "on", "off")),
    "LatticeDetector": ({"false_alarm_rate": 0.1}, MIXED, None),
}

_weeks, _shops = np.divmod(np.arange(480), 4)
_words = _rng.choice(["sale", "rain", "fair", "quiet", "late", "van", "new", "staff"], (480, 6))
PANEL = pd.DataFrame(
    {
        "week": pd.Timestamp("2021-01-04") + pd.to_timedelta(7 * _weeks, "D"),
        "shop": np.take(["north", "south", "east", "west"], _shops),
        "price": _rng.lognormal(0, 0.3, 480).round(2),
        "note": list(map(" ".join, _words)),
    }
)
_means = np.exp(_weeks / 100 + _shops / 2 + (_words == "sale").any(axis=1) - 1) / PANEL.price
SOLD = pd.Series(_rng.poisson(_means), name="sold")
_options = {"monotonic_cst": {"price": -1}, "parts": ("rules",), "text_features": ["note"]}
# Further files, which hold what a dated panel, text, a loss and a constraint add to the state.
PANEL_JOBS = {
    "panel-counts": (lattinet.LatticeRegressor(**_options), SOLD),
    "panel-quantile": (lattinet.LatticeRegressor(loss="quantile", quantile=0.8, **_options), SOLD),
    "panel-labels": (lattinet.LatticeClassifier(**_options), SOLD > 2),
    "panel-detector": (lattinet.LatticeDetector(), None),
}
PANEL_PROBES = PANEL[390::15].assign(shop=["north", "south", "east", "west", "new", None])
VERBS = (
    *("recall", "predict", "transform", "predict_proba", "score_samples", "p_values"),
    *("contributions", "predict_interval", "repair"),
)


def fitted(name, **overrides):
    parameters, X, y = JOBS[name]
    model = getattr(lattinet, name)(**parameters)
    wanted = {"random_state": 0} | overrides
    model.set_params(**{key: wanted[key] for key in wanted.keys() & model.get_params().keys()})
    return model.fit(X, y)


def probes(name):
    """A few training rows, with the first column taken from other rows."""
    X = JOBS[name][1][:8].copy()
    X.iloc[:, 0] = np.roll(X.iloc[:, 0], 1)
    return X


def answers(model, X=None):
    X = probes(type(model).__name__) if X is None else X
    verbs = [verb for verb in VERBS if hasattr(model, verb)]
    return {verb: np.asarray(getattr(model, verb)(X)).tolist() for verb in verbs}


def _write(name, model, X=None):
    if not (FIXTURES / f"{name}.npz").exists():
        lattinet.save(model, FIXTURES / f"{name}.npz")
        (FIXTURES / f"{name}.json").write_text(json.dumps(answers(model, X)) + "\n")


if __name__ == "__main__":
    FIXTURES.mkdir(exist_ok=True)
    for name in MODELS:
        _write(name, fitted(name))
    for name, (model, y) in PANEL_JOBS.items():
        model.set_params(random_state=0).fit(PANEL[:420], None if y is None else y[:420])
        _write(name, model, PANEL_PROBES)
