"""Each piece of work beside its baseline, in one run."""
