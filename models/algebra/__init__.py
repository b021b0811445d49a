"""Compiled linear algebra that the models and methods share."""
