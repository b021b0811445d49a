"""Tables in files, and tables that do not fit in memory."""
