"""Other servers' formats, so that their clients can call us."""
