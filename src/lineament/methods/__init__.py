"""One file per method, from a batch of problems to their 1024-pixel faces; and the registry."""
