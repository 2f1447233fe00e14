/* Demangling of device symbols, whose names follow the same ABI as the host's. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
#include <cxxabi.h>

inline char* __cu_demangle(const char* name, char* buffer, size_t* length, int* status) {
  return abi::__cxa_demangle(name, buffer, length, status);
}
#endif
