"""The databases and buckets that the operator named. Only a worker opens them."""
