"""The posterior predictive distribution: at new rows, and at held-out ones."""
