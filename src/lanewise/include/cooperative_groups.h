// Cooperative groups: the grid, the cluster, the block, and the parts that a block divides into.
#pragma once
#define _COOPERATIVE_GROUPS_H_

#if defined(__cplusplus) && !defined(__CUDACC_RTC__)
// Programs count on these being included for them.
#include <cassert>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#endif

#include <lanewise/hide_macros.inc>

#ifdef __CUDACC__
#include "lanewise/groups/hierarchy.h"
#include "lanewise/groups/partitions.h"

namespace cooperative_groups {
namespace __v1 {

template <class Group> __LW_DEVICE void sync(const Group& group) { group.sync(); }
template <class Group>
__LW_DEVICE auto thread_rank(const Group& group) -> decltype(group.thread_rank()) {
  return group.thread_rank();
}
template <class Group> __LW_DEVICE auto group_size(const Group& group) -> decltype(group.size()) {
  return group.size();
}

template <class Group, class Function, class... Arguments>
__LW_DEVICE void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}

template <class Group, class Function, class... Arguments>
__LW_DEVICE auto invoke_one_broadcast(const Group& group, Function&& function,
                                      Arguments&&... arguments)
    -> __decay(decltype(function(static_cast<Arguments&&>(arguments)...))) {
  __decay(decltype(function(static_cast<Arguments&&>(arguments)...))) result{};
  if (group.thread_rank() == 0) result = function(static_cast<Arguments&&>(arguments)...);
  return group.shfl(result, 0);
}

}  // namespace __v1
using namespace __v1;
}  // namespace cooperative_groups
#endif

#include <lanewise/show_macros.inc>
