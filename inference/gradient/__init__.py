"""A posterior as a compiled density with a gradient, for NUTS and ADVI."""
