"""Excel's two formats. A sheet becomes CSV, where titles and headers are found as in any file."""
