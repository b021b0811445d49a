"""`method="gibbs"`: the collapsed sampler of a sparse sum of terms."""
