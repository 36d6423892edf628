"""From solved frames to the problem of one face: the last place that knows the kind of camera."""
