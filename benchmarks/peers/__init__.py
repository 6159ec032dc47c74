"""Our decoder beside its peers, on the same folds."""
