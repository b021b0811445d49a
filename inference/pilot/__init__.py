"""Short fits that settle the options which the user left unset."""
