"""A file's bytes -> batches of text cells, whatever its format. `opening` is the way in."""
