"""From a file or a DataFrame to checked, encoded columns."""
