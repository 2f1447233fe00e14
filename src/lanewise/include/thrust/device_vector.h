#pragma once

#include_next <thrust/device_vector.h>
#include <lanewise/retired/thrust.h>
