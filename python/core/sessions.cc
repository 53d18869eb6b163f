// Sessions, their variables, and checkpoints.
//
// A session's calls always let go of the GIL: one that frees a bound variable
// takes it again, to release the array.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "python/core/bindings.h"
#include "python/core/dlpack.h"

namespace tensorstow::python {
namespace {

using Shape = std::vector<int64_t>;
using HostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using WritableArray = nb::ndarray<nb::c_contig>;

constexpr size_t kMaxRank = 64;

struct SessionHandle {
  std::shared_ptr<ts_session> session;
};

struct VariableHandle {
  std::shared_ptr<ts_variable> variable;

  ts_variable_info Info() const {
    ts_variable_info info = {};
    Check(ts_variable_describe(variable.get(), &info));
    return info;
  }
};

// Calls a function of a session whose last argument receives a variable.
template <auto kFunction, typename... Arguments>
VariableHandle Get(const SessionHandle& self, Arguments... arguments) {
  ts_variable* variable = nullptr;
  Check(Unlocked([&] {
          return kFunction(self.session.get(), arguments..., &variable);
        }),
        PyExc_KeyError);
  return {Own(variable, ts_variable_release)};
}

ts_descriptor Describe(const char* type, const Shape& shape,
                       const char* layout) {
  return {type, static_cast<int>(shape.size()), shape.data(), layout};
}

template <typename Array>
Shape ShapeOf(const Array& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

// A copy, if `object` is not contiguous.
HostArray ToHostArray(nb::handle object) {
  HostArray array;
  if (nb::try_cast(object, array) && array.is_valid()) return array;
  throw nb::type_error(
      "the value must be a dense array of numbers on the host, in the "
      "machine's byte order");
}

nb::tuple ToPython(const ts_descriptor& descriptor) {
  return nb::make_tuple(
      descriptor.type,
      Shape(descriptor.shape, descriptor.shape + descriptor.rank),
      descriptor.layout);
}

SessionHandle Create(const RuntimeHandle& runtime, int64_t id, int device,
                     uint64_t budget) {
  const ts_session_options options = {.variable_budget = budget};
  ts_session* session = nullptr;
  Check(Unlocked([&] {
    return ts_session_create(runtime.runtime.get(), id, device, &options,
                             &session);
  }));
  return {Own(session, ts_session_release)};
}

void Remove(const RuntimeHandle& runtime, int64_t id) {
  Check(Unlocked([&] { return ts_session_remove(runtime.runtime.get(), id); }));
}

nb::tuple GetBudget(const SessionHandle& self) {
  ts_budget budget = {};
  Check(Unlocked([&] {
    return ts_session_budgets(self.session.get(), &budget, nullptr);
  }));
  return nb::make_tuple(budget.limit, budget.used, budget.peak);
}

VariableHandle Assign(const SessionHandle& self, const char* name,
                      const char* type, const Shape& shape, const char* layout,
                      int memory) {
  const ts_descriptor descriptor = Describe(type, shape, layout);
  return Get<ts_variable_assign>(self, name, &descriptor,
                                 static_cast<ts_memory>(memory));
}

void Write(const VariableHandle& self, const HostArray& array) {
  const ts_descriptor form = self.Info().original;
  if (std::string_view(form.type) != TypeName(array.dtype()) ||
      StorageShape(form) != ShapeOf(array)) {
    throw nb::value_error("the array's type or shape is not the variable's");
  }
  Check(Unlocked([&] {
    return ts_variable_write(self.variable.get(), array.data(), array.nbytes());
  }));
}

VariableHandle Put(const SessionHandle& self, const char* name,
                   nb::handle object, const char* layout, int memory) {
  const HostArray array = ToHostArray(object);
  VariableHandle variable = Assign(self, name, TypeName(array.dtype()),
                                   ShapeOf(array), layout, memory);
  Write(variable, array);
  return variable;
}

VariableHandle Bind(const SessionHandle& self, const char* name,
                    nb::handle object, int device) {
  WritableArray array;
  if (!nb::try_cast(object, array, /*convert=*/false) || !array.is_valid()) {
    throw nb::type_error(
        "only a writable, contiguous array of numbers can be bound");
  }
  const bool on_host = array.device_type() == nb::device::cpu::value;
  if (!on_host && (array.device_type() != nb::device::cuda::value ||
                   array.device_id() != device)) {
    throw nb::value_error(
        "the array is neither on the host nor on the session's device");
  }
  const Shape shape = ShapeOf(array);
  const ts_descriptor descriptor =
      Describe(TypeName(array.dtype()), shape, nullptr);
  auto kept = std::make_unique<WritableArray>(array);
  const ts_borrowed borrowed = {
      array.data(), array.nbytes(),
      [](void* context) { delete static_cast<WritableArray*>(context); },
      kept.get()};
  ts_variable* variable = nullptr;
  Check(Unlocked([&] {
    return ts_variable_bind(self.session.get(), name, &descriptor,
                            on_host ? TS_MEMORY_HOST : TS_MEMORY_DEVICE,
                            &borrowed, &variable);
  }));
  std::ignore = kept.release();
  return {Own(variable, ts_variable_release)};
}

VariableHandle Relabel(const SessionHandle& self, const char* name,
                       const char* type, const Shape& shape,
                       const char* layout) {
  const ts_descriptor descriptor = Describe(type, shape, layout);
  return Get<ts_variable_relabel>(self, name, &descriptor);
}

// An empty text leaves its step out.
VariableHandle Convert(const SessionHandle& self, const char* name,
                       std::optional<Shape> axes, const char* layout,
                       const char* type) {
  if (axes) {
    if (axes->size() != Get<ts_variable_find>(self, name).Info().stored.rank) {
      throw nb::value_error(
          "there must be one axis for each of the variable's");
    }
    // Another thread may give the name a higher rank meanwhile.
    axes->resize(kMaxRank, -1);
  }
  const ts_conversion conversion = {axes ? axes->data() : nullptr,
                                    *layout != 0 ? layout : nullptr,
                                    *type != 0 ? type : nullptr};
  return Get<ts_variable_convert>(self, name, &conversion);
}

std::vector<VariableHandle> List(const SessionHandle& self) {
  ts_variable** variables = nullptr;
  size_t count = 0;
  Check(Unlocked(
      [&] { return ts_session_list(self.session.get(), &variables, &count); }));
  const std::shared_ptr<ts_variable*> list = Own(
      variables,
      [count](ts_variable** owned) { ts_variable_list_release(owned, count); });
  std::vector<VariableHandle> handles;
  for (const ts_variable* variable : std::span(variables, count)) {
    ts_variable* copy = nullptr;
    Check(ts_variable_retain(variable, &copy));
    handles.push_back({Own(copy, ts_variable_release)});
  }
  return handles;
}

nb::bytearray Read(const VariableHandle& self) {
  nb::bytearray bytes(nullptr, self.Info().original_size);
  void* data = bytes.data();
  const size_t size = bytes.size();
  Check(Unlocked(
      [&] { return ts_variable_read(self.variable.get(), data, size); }));
  return bytes;
}

nb::tuple GetInfo(const VariableHandle& self) {
  const ts_variable_info info = self.Info();
  return nb::make_tuple(nb::bytes(info.name, info.name_size),
                        ToPython(info.stored), ToPython(info.original),
                        info.size, info.host_accessible,
                        reinterpret_cast<uintptr_t>(info.data));
}

// Runs a call whose last argument receives what the checkpoint holds.
template <typename Call>
nb::tuple Transfer(const Call& call) {
  std::shared_ptr<ts_checkpoint_info> info;
  RunInterruptibly(
      [&](const ts_interrupt* interrupt) {
        ts_checkpoint_info* given = nullptr;
        const ts_status status = call(interrupt, &given);
        info.reset(given, ts_checkpoint_info_release);
        return status;
      },
      PyExc_FileNotFoundError);
  const nb::dict metadata;
  for (const auto& [key, value] :
       std::span(info->metadata, info->metadata_count)) {
    metadata[key] = value;
  }
  return nb::make_tuple(info->tensors, info->bytes, info->files, metadata);
}

nb::tuple Load(const SessionHandle& self, const nb::bytes& path, int memory) {
  return Transfer([&, file = path.c_str()](const ts_interrupt* interrupt,
                                           ts_checkpoint_info** info) {
    const ts_load_options options = {static_cast<ts_memory>(memory), interrupt};
    return ts_checkpoint_load(self.session.get(), file, &options, info);
  });
}

nb::tuple Save(const SessionHandle& self, const nb::bytes& path,
               const std::optional<std::vector<std::string>>& names,
               const std::vector<std::pair<std::string, std::string>>& metadata,
               uint64_t max_shard_bytes) {
  std::vector<const char*> chosen;
  if (names) {
    for (const std::string& name : *names) chosen.push_back(name.c_str());
    chosen.push_back(nullptr);  // So that no names are not taken for all.
  }
  std::vector<ts_metadata> entries;
  entries.reserve(metadata.size());
  for (const auto& [key, value] : metadata)
    entries.push_back({key.c_str(), value.c_str()});
  return Transfer([&, file = path.c_str()](const ts_interrupt* interrupt,
                                           ts_checkpoint_info** info) {
    const ts_save_options options = {names ? chosen.data() : nullptr,
                                     names ? names->size() : 0,
                                     entries.data(),
                                     entries.size(),
                                     max_shard_bytes,
                                     interrupt};
    return ts_checkpoint_save(self.session.get(), file, &options, info);
  });
}

}  // namespace

void BindSessions(nb::module_& module) {
  nb::class_<VariableHandle>(module, "Variable")
      .def("info", GetInfo)
      .def("read", Read)
      .def("write", [](const VariableHandle& self,
                       nb::handle object) { Write(self, ToHostArray(object)); })
      .def("export", [](const VariableHandle& self, int device, bool versioned,
                        bool read_only, bool copy) {
        return ExportVariable(self.variable.get(), device, versioned, read_only,
                              copy);
      });
  nb::class_<SessionHandle>(module, "Session")
      .def("budget", GetBudget)
      .def("assign", Assign)
      .def("put", Put)
      .def("bind", Bind)
      .def("find", Get<ts_variable_find, const char*>)
      .def("free",
           [](const SessionHandle& self, const char* name) {
             Check(Unlocked([&] {
                     return ts_variable_free(self.session.get(), name);
                   }),
                   PyExc_KeyError);
           })
      .def("relabel", Relabel)
      .def("convert", Convert, nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg())
      .def("derive",
           Get<ts_variable_derive, const char*, const char*, const char*>)
      .def("variables", List)
      .def("load", Load)
      .def("save", Save, nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("create_session", Create);
  module.def("remove_session", Remove);
}

}  // namespace tensorstow::python
