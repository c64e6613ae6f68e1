"""Epochs, optimisers, early stopping and CUDA graphs. It knows nothing of folds or prototypes."""
