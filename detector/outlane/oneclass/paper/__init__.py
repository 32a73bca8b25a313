"""The published model, trained by its Gibbs sampler."""
