"""What an analyst asks after the ranking: by how much, why this row, which inputs, and how well."""
