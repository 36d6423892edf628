"""Pictures and raw frames in; results out, atomically."""
