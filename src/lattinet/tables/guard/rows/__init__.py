"""The detector: clustered boxes, an envelope and relations, behind one calibrated alarm."""
