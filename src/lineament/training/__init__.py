"""One training loop, and a recipe per trained part."""
