"""What a camera does to a scene: forward model, adjoint and sensor noise."""
