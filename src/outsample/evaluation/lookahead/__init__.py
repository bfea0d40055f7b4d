"""Finding out what a function of past data really reads."""
