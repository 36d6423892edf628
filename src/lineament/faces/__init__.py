"""Finding faces, aligning them and putting them back."""
