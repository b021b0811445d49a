"""A Gaussian approximation to any likelihood. Samplers propose from it, and approximations use it."""
