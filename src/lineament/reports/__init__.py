"""report.html: results to look at, offline."""
