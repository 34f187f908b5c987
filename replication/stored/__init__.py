"""What a pickled estimator holds, and how one from an earlier release is brought up to date."""
