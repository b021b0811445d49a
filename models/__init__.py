"""The generative models, with their kernels, priors and likelihoods."""
