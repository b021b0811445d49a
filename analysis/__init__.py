"""What a fit tells its reader: relevance, effects, diagnostics and predictions."""
