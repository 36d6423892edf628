"""The Python interface and the command line: thin layers over the pipeline."""
