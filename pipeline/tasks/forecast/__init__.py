"""History to the next steps, with quantiles."""
