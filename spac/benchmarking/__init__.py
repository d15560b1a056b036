"""`spac bench`: each job's speed beside its baseline's, in one run."""
