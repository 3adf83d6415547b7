"""Time series for forecasting: from tables in any layout to steps that are evenly spaced."""
