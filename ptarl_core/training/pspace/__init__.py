"""P-Space, once there is an ensemble: segments, or the paper's phase 2."""
