// The variables of session.h.

#include "tensorstow/varmgr/variable.h"

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/runtime/c/handles.h"
#include "tensorstow/runtime/c/session.h"
#include "tensorstow/runtime/c/session_handle.h"
#include "tensorstow/varmgr/descriptor.h"
#include "tensorstow/varmgr/road.h"

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct ts_variable {
  tensorstow::Variable variable;
  const std::string name{variable.name()};  // Ends in a zero.
};

namespace tensorstow::c_api {
namespace {

absl::StatusOr<Descriptor> ToDescriptor(const ts_descriptor& given) {
  if (given.rank < 0 || given.rank > Descriptor::kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat("a rank is from 0 to ", Descriptor::kMaxRank));
  }
  if (given.type == nullptr || (given.shape == nullptr && given.rank != 0)) {
    return absl::InvalidArgumentError("the descriptor's type or shape is null");
  }
  Descriptor descriptor = {.shape =
                               Extents(given.shape, given.shape + given.rank)};
  ABSL_ASSIGN_OR_RETURN(descriptor.type, ParseDtype(given.type));
  if (given.layout != nullptr) {
    ABSL_ASSIGN_OR_RETURN(descriptor.layout, ParseLayout(given.layout));
  }
  return descriptor;
}

// The names of types and layouts are string literals.
// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)
ts_descriptor FromDescriptor(const Descriptor& descriptor) {
  return {DtypeName(descriptor.type).data(),
          static_cast<int>(descriptor.shape.size()), descriptor.shape.data(),
          LayoutName(descriptor.layout).data()};
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

absl::StatusOr<Road> ToRoad(const Descriptor& from,
                            const ts_conversion& given) {
  ABSL_ASSIGN_OR_RETURN(Road road, Road::From(from));
  if (given.axes != nullptr) {
    ABSL_RETURN_IF_ERROR(road.Transpose({given.axes, from.shape.size()}));
  }
  if (given.layout != nullptr) {
    ABSL_ASSIGN_OR_RETURN(const Layout layout, ParseLayout(given.layout));
    ABSL_RETURN_IF_ERROR(road.ToLayout(layout));
  }
  if (given.type != nullptr) {
    ABSL_ASSIGN_OR_RETURN(const Dtype type, ParseDtype(given.type));
    ABSL_RETURN_IF_ERROR(road.Cast(type));
  }
  return road;
}

absl::Status Hand(absl::StatusOr<Variable> result, ts_variable** variable) {
  ABSL_RETURN_IF_ERROR(result.status());
  if (variable != nullptr) *variable = new ts_variable{*std::move(result)};
  return absl::OkStatus();
}

// Runs `place`, which makes `form` the name's current one, and then frees the
// form before it, which C has no other way to reach.
auto Replace(Session& session, const char* name, const Descriptor& form,
             const auto& place) {
  const Variable old = session.Find(name);
  auto placed = place(session);
  if (placed.ok() && old && old.descriptor() != form) {
    // Another thread may have freed it first.
    session.Free(name, old.descriptor()).IgnoreError();
  }
  return placed;
}

absl::Status CheckBytes(const void* bytes, size_t size) {
  if (bytes != nullptr || size == 0) return absl::OkStatus();
  return absl::InvalidArgumentError("the bytes are null");
}

}  // namespace

extern "C" {

ts_status ts_variable_assign(ts_session* session, const char* name,
                             const ts_descriptor* descriptor, ts_memory memory,
                             ts_variable** variable) {
  const auto assign = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Descriptor form, ToDescriptor(*descriptor));
    ABSL_ASSIGN_OR_RETURN(const MemoryKind kind, ToMemoryKind(memory));
    const auto place = [&](Session& in) {
      return in.Assign(name, form, {kind});
    };
    return Hand(Replace(*session->session, name, form, place), variable);
  };
  return Call(assign, session, name, descriptor);
}

ts_status ts_variable_declare(ts_session* session, const char* name,
                              const ts_descriptor* descriptor, ts_memory memory,
                              uint64_t* logical_address) {
  const auto declare = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Descriptor form, ToDescriptor(*descriptor));
    ABSL_ASSIGN_OR_RETURN(const MemoryKind kind, ToMemoryKind(memory));
    const auto place = [&](Session& in) {
      return in.Declare(name, form, {kind});
    };
    return Give(Replace(*session->session, name, form, place), logical_address);
  };
  return Call(declare, session, name, descriptor, logical_address);
}

ts_status ts_variable_bind(ts_session* session, const char* name,
                           const ts_descriptor* descriptor, ts_memory memory,
                           const ts_borrowed* borrowed,
                           ts_variable** variable) {
  const auto bind = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Descriptor form, ToDescriptor(*descriptor));
    ABSL_ASSIGN_OR_RETURN(const MemoryKind kind, ToMemoryKind(memory));
    // It is empty until the bind has succeeded.
    const std::shared_ptr<ts_borrowed> owner(new ts_borrowed{},
                                             [](const ts_borrowed* held) {
                                               if (held->release != nullptr)
                                                 held->release(held->context);
                                               delete held;
                                             });
    const auto place = [&](Session& in) {
      return in.Bind(name, form, borrowed->data, borrowed->size, {kind}, owner);
    };
    ABSL_RETURN_IF_ERROR(
        Hand(Replace(*session->session, name, form, place), variable));
    *owner = *borrowed;
    return absl::OkStatus();
  };
  return Call(bind, session, name, descriptor, borrowed);
}

ts_status ts_variable_find(ts_session* session, const char* name,
                           ts_variable** variable) {
  return Call([&] { return Hand(session->session->Get(name), variable); },
              session, name);
}

ts_status ts_variable_free(ts_session* session, const char* name) {
  return Call([&] { return session->session->Free(name); }, session, name);
}

ts_status ts_variable_relabel(ts_session* session, const char* name,
                              const ts_descriptor* descriptor,
                              ts_variable** variable) {
  const auto relabel = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Descriptor form, ToDescriptor(*descriptor));
    return Hand(session->session->Relabel(name, form), variable);
  };
  return Call(relabel, session, name, descriptor);
}

ts_status ts_variable_convert(ts_session* session, const char* name,
                              const ts_conversion* conversion,
                              ts_variable** variable) {
  const auto convert = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Variable old, session->session->Get(name));
    ABSL_ASSIGN_OR_RETURN(const Road road, ToRoad(old.original(), *conversion));
    return Hand(session->session->Convert(name, road), variable);
  };
  return Call(convert, session, name, conversion);
}

ts_status ts_variable_derive(ts_session* session, const char* name,
                             const char* source, const char* type,
                             ts_variable** variable) {
  const auto derive = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Dtype to, ParseDtype(type));
    return Hand(session->session->Derive(name, source, to), variable);
  };
  return Call(derive, session, name, source, type);
}

ts_status ts_variable_retain(const ts_variable* variable, ts_variable** copy) {
  return Call([&] { return Hand(variable->variable, copy); }, variable, copy);
}

void ts_variable_release(ts_variable* variable) { delete variable; }

ts_status ts_session_list(ts_session* session, ts_variable*** variables,
                          size_t* count) {
  const auto list = [&] {
    std::vector<std::unique_ptr<ts_variable>> handles;
    for (Variable& variable : session->session->List()) {
      handles.push_back(std::make_unique<ts_variable>(std::move(variable)));
    }
    *variables = new ts_variable*[handles.size()];
    *count = handles.size();
    for (size_t i = 0; i < *count; ++i) (*variables)[i] = handles[i].release();
    return absl::OkStatus();
  };
  return Call(list, session, variables, count);
}

void ts_variable_list_release(ts_variable** variables, size_t count) {
  for (size_t i = 0; variables != nullptr && i < count; ++i)
    delete variables[i];
  delete[] variables;
}

ts_status ts_variable_describe(const ts_variable* variable,
                               ts_variable_info* info) {
  const auto describe = [&] {
    const Variable& from = variable->variable;
    *info = {.name = variable->name.c_str(),
             .name_size = from.name().size(),
             .stored = FromDescriptor(from.descriptor()),
             .original = FromDescriptor(from.original()),
             .size = from.size(),
             .original_size = from.original_size(),
             .memory = static_cast<ts_memory>(from.kind()),
             .has_memory = from.has_memory(),
             .host_accessible = from.host_accessible(),
             .data = from.data(),
             .logical_address = from.logical_address()};
    return absl::OkStatus();
  };
  return Call(describe, variable, info);
}

ts_status ts_variable_read(const ts_variable* variable, void* to, size_t size) {
  const auto read = [&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckBytes(to, size));
    return variable->variable.Read({static_cast<std::byte*>(to), size});
  };
  return Call(read, variable);
}

ts_status ts_variable_write(const ts_variable* variable, const void* from,
                            size_t size) {
  const auto write = [&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckBytes(from, size));
    return variable->variable.Write(
        {static_cast<const std::byte*>(from), size});
  };
  return Call(write, variable);
}

}  // extern "C"
}  // namespace tensorstow::c_api
