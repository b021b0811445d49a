"""One file per method: a problem goes in, posterior draws come out."""
