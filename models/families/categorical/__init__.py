"""The prior for latent classes."""
