def test_the_clock_counts_at_the_rate_that_the_device_reports(run_cuda):
    """Readings of the timer enclose those of the clock, so the machine's load changes nothing."""
    source = """
    __device__ long long now() {
      long long time;
      asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
      return time;
    }
    __global__ void k(int khz) {
      const long long before = now(), first = clock64(), start = now();
      long long end;
      while ((end = now()) < start + 1000000);
      const double nanoseconds = (clock64() - first) * 1e6 / khz;
      const long long after = now();
      printf("%d %d", nanoseconds > 0.99 * (end - start), nanoseconds < 1.01 * (after - before));
    }
    int main() {
      int khz;
      cudaDeviceGetAttribute(&khz, cudaDevAttrClockRate, 0);
      k<<<1, 1>>>(khz);
      cudaDeviceSynchronize();
    }"""
    assert run_cuda(source) == "1 1"
