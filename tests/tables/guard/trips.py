"""A made-up table of taxi trips, with skew, spikes, categories, gaps and a total."""

import numpy as np
import pandas as pd

BOROUGHS = np.array(["Manhattan", "Brooklyn", "Queens", "Bronx"])


def trips(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    distance = rng.lognormal(0.6, 0.7, n_rows).round(2)
    fare = (3 + 2.5 * distance * rng.lognormal(0, 0.06, n_rows)).round(1)
    card, zones = rng.random(n_rows) < 0.7, rng.integers(40, size=n_rows)
    return pd.DataFrame(
        {
            "passengers": rng.choice([1, 2, 3, 4], n_rows, p=[0.6, 0.2, 0.1, 0.1]),
            "distance": distance,
            "fare": fare,
            "tip": (card * fare * rng.uniform(0.1, 0.3, n_rows)).round(2),
            "tolls": rng.choice([0, 2.5, 5.76], n_rows, p=[0.9, 0.03, 0.07]),
            "heat": rng.normal(20, 1, n_rows).round(1),
            "payment": np.where(card, "card", "cash"),
            "zone": pd.Series([f"zone {zone}" for zone in zones]).mask(rng.random(n_rows) < 0.01),
            "borough": BOROUGHS[zones % 4],
        }
    )
