"""Each model's function in NumPy, for evaluating draws and for the fast samplers."""
