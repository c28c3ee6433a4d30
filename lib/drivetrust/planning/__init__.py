"""The perturbation study of planners."""
