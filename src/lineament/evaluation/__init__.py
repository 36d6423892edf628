"""The benchmark: conditions, baselines, measures and tables."""
