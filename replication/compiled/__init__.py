"""What kernels stand on: decorators and their cache, intrinsics, lanes, sorting and threads."""
