"""transformers' experts on gemm-jit. Nothing here imports transformers."""
