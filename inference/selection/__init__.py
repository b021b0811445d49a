"""Choosing the basis functions or terms that a model keeps, before it is inferred."""
