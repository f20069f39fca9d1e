@ include("primitives/cuda.cu")
