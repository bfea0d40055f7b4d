"""The default forecaster, which fits every fold from cross-products that are summed once."""
