"""One file for each way of turning forecasts into weights."""
