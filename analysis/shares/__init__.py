"""The split of the variance over inputs and terms, and the shapes of the terms."""
