"""What lies between f and the target, besides the likelihood: groups and heteroscedasticity."""
