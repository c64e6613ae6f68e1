"""The three parsers of request bodies: files, JSON, and rows in either."""
