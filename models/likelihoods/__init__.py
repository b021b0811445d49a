"""How the target scatters around the function."""
