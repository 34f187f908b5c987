"""Arguments and files in, one call, files out."""
