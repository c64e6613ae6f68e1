"""Tables, blobs and every job transition. The only place with SQL."""
