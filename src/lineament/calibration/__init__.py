"""From a real camera's own frames to its camera file."""
