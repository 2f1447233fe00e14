// Built with -dc, as square.o.
__device__ int offset = 1000;
__device__ int square(int x) { return x * x; }
