"""What a request does, with no word of HTTP."""
