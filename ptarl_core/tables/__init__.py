"""File or rows -> typed table -> encoded arrays. Nothing here imports torch."""
