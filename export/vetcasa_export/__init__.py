"""The workstation side: train, prune, quantize and evaluate the models."""
