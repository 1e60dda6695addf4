"""What the detector and the classifier's cells share: how a row comes to lie in or near a box.

Columns become *coordinates* on a common scale. A *projection* is a weighted sum of a few
coordinates. A *box* is a low and a high bound on each of 32 projections, and a *member* is many
boxes on the same projections.
"""
