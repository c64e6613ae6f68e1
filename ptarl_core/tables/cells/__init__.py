"""What one cell's text means. The same code reads a file's cells and a JSON row's."""
