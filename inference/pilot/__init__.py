"""Short fits that select the options which the user left unset."""
