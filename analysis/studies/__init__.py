"""Studies of several fits."""
