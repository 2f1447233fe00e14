// In CUDA 13.0's Thrust this header brought these along, and programs count on that.
#pragma once

#include_next <thrust/sort.h>
#include <thrust/pair.h>
#include <thrust/tuple.h>

#include <iostream>
