// Placing buffers that are given as arrays.

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include <cstdint>
#include <optional>

#include "python/core/bindings.h"

namespace tensorstow::python {
namespace {

using Column = nb::ndarray<int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

nb::tuple PlanBuffers(const Column& offsets, const Column& lower,
                      const Column& upper, const Column& size,
                      const std::optional<Column>& alignment,
                      const std::optional<Column>& offset,
                      std::optional<int64_t> capacity,
                      std::optional<double> time_limit, int threads) {
  const auto data = [&](const Column& column) {
    if (column.size() == offsets.size()) return column.data();
    throw nb::value_error("the arrays have different lengths");
  };
  const ts_problem problem = {
      .count = offsets.size(),
      .lower = data(lower),
      .upper = data(upper),
      .size = data(size),
      .alignment = alignment ? data(*alignment) : nullptr,
      .offset = offset ? data(*offset) : nullptr,
      .has_capacity = capacity.has_value(),
      .capacity = capacity.value_or(0)};
  ts_plan_summary summary = {};
  RunInterruptibly([&](const ts_interrupt* interrupt) {
    const ts_plan_options options = {
        .has_time_limit = time_limit.has_value(),
        .time_limit_seconds = time_limit.value_or(0),
        .threads = threads,
        .interrupt = interrupt};
    return ts_plan_buffers(&problem, &options, offsets.data(), &summary);
  });
  return nb::make_tuple(summary.arena_bytes, summary.lower_bound_bytes);
}

}  // namespace

void BindPlanning(nb::module_& module) {
  module.def("plan_buffers", PlanBuffers, nb::arg().noconvert(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg().none(), nb::arg().none(), nb::arg());
}

}  // namespace tensorstow::python
