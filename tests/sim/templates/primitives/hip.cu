@ include("primitives/cuda.cu")

DEVICE Run load_shared_run(uint32 from) { return in_shared<Run>(from); }
