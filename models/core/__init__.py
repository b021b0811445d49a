"""What every model shares: its options, its block, and the problem that a method is given."""
