"""Covariance functions, and the basis functions that stand for them."""
