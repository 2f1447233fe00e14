#pragma once

#include_next <thrust/host_vector.h>
#include <lanewise/retired/thrust.h>
