"""What every CPU kernel is built from: SIMD values, small vectors, compilation and threads."""
