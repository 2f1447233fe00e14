// What Thrust's containers brought along in CUDA 13.0, and programs count on.
#pragma once

#include <thrust/advance.h>
#include <thrust/distance.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/reverse_iterator.h>
#include <thrust/pair.h>
#include <thrust/swap.h>
#include <thrust/zip_function.h>

#include <array>
#include <iostream>
