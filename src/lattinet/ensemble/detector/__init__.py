"""The detector: clustered cells, an envelope and relations, behind one calibrated alarm."""
