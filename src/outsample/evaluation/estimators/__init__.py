"""Scoring any scikit-learn estimator on splits by date."""
