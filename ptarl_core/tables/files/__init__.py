"""A file's bytes -> batches of text cells, whatever its format. `source` is the way in."""
