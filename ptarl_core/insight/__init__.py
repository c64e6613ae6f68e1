"""What a model can tell about itself and about rows: prototypes, attributions and drift."""
