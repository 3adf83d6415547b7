"""Everything that touches MLflow: the store, a job's runs, the registry and the UI."""
