"""Gaussian approximations around the evidence's optimum, for laplace and variational."""
