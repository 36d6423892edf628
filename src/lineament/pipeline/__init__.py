"""One input to its faces, scene and record; many inputs to a folder."""
