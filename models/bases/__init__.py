"""Basis functions of the inputs, as plain data that a saved fit can keep."""
