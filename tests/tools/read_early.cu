// Correct kernels in which the compiler reads a variable in threads that the source keeps from it.
#include <initializer_list>

#define KERNEL(name) __global__ void name(float *out, const float *__restrict__ in, int n, int flag)
#define T threadIdx.x

KERNEL(only_the_warps_present) {
  alignas(16) __shared__ float sums[32];
  if (T % 32 == 0) sums[T / 32] = in[T];
  __syncthreads();
  float total = 0;
#pragma unroll
  for (int i = 0; i < 32; i++) if (i < blockDim.x / 32) total += sums[i];
  out[T] = total;
}

KERNEL(one_thread_sums) {
  __shared__ float sum;
  if (T == 0) sum = 0;
  for (int i = 0; i < n; i++) if (T == 0) sum += in[i];
  __syncthreads();
  out[T] = sum;
}

KERNEL(one_warp_reads) {
  __shared__ float tile[64];
  tile[T] = in[T];
  __syncwarp();
  out[T] = T < 32 ? in[T] + tile[3] : in[T];
}

KERNEL(hoisted_from_a_loop) {
  __shared__ float bias;
  if (flag && T == 0) bias = in[0];
  __syncthreads();
  for (int i = T; i < 9 * n; i += 64) if (in[i] > 5) out[i] = bias;
}

KERNEL(second_half_of_a_test) {
  __shared__ int is_set, limit;
  if (T == 0 && (is_set = flag)) limit = 3;
  __syncthreads();
  if (is_set && limit > T) out[T] = 1;
}

KERNEL(short_local_array) {
  float own[6];
  for (int i = 0; i < n % 6; i++) own[i] = in[i];
  out[T] = own[flag] + (n % 6 > 4 ? own[4] : 0);
}

KERNEL(one_member_is_written) {
  float4 *bodies = (float4 *)out;
  float sum = 0;
  for (int i = 0; i < n; i++) sum += bodies[i].x * bodies[i].y + bodies[i].z;
  bodies[T].w = sum;
}

KERNEL(tail_of_a_vector) {
  __shared__ float4 tile[16];
  if (T < n) ((float *)tile)[T] = in[T];
  __syncthreads();
  if (4 * T >= n) return;
  float4 four = tile[T];
  out[T] = four.x + (4 * T + 1 < n ? four.y : 0) + (4 * T + 2 < n ? four.z + four.w : 0);
}

__device__ float either(bool is_wanted, const float &value) { return is_wanted ? value : 0; }
KERNEL(through_a_reference) {
  __shared__ float tile[64];
  if (T < n) tile[T] = in[T];
  __syncthreads();
  out[T] = either(63 - T < n, tile[63 - T]);
}

__device__ int limits[2];
KERNEL(first_guess) {
  int old = limits[1], assumed;
  do {
    assumed = old;
    old = atomicCAS(limits + 1, assumed, max(assumed, (int)T));
  } while (old != assumed);
}

__device__ float kept;
KERNEL(one_threads_variable) {
  float value = in[T];
  if (T == 5) value += kept;
  out[T] = value;
  if (T == 5) kept = value;
}

int main() {
  float *in, *out;
  cudaMalloc(&in, 4096), cudaMalloc(&out, 4096), cudaMemset(in, 0, 4096);
  cudaMemset(out, 0, 4096);
  for (auto kernel : {only_the_warps_present, one_thread_sums, one_warp_reads, hoisted_from_a_loop,
                      second_half_of_a_test, short_local_array, one_member_is_written,
                      tail_of_a_vector, through_a_reference, first_guess, one_threads_variable})
    kernel<<<1, 64>>>(out, in, 50, 0);
  cudaFree(in), cudaFree(out);
}
