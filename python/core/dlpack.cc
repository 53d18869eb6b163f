#include "python/core/dlpack.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>
#include <tuple>
#include <utility>

namespace tensorstow::python {
namespace {

struct ElementType {
  const char* name;
  uint8_t code;  // DLDataTypeCode.
  uint8_t bits;
};

constexpr ElementType kTypes[] = {
    {"I8", 0, 8},           {"I16", 0, 16},     {"I32", 0, 32},
    {"I64", 0, 64},         {"U8", 1, 8},       {"U16", 1, 16},
    {"U32", 1, 32},         {"U64", 1, 64},     {"F16", 2, 16},
    {"F32", 2, 32},         {"F64", 2, 64},     {"BF16", 4, 16},
    {"C64", 5, 64},         {"BOOL", 6, 8},     {"F8_E4M3", 10, 8},
    {"F8_E4M3FNUZ", 11, 8}, {"F8_E5M2", 12, 8}, {"F8_E5M2FNUZ", 13, 8},
    {"F8_E8M0", 14, 8},     {"F6_E2M3", 15, 6}, {"F6_E3M2", 16, 6},
    {"F4", 17, 4}};

constexpr uint64_t kReadOnlyFlag = 1;
constexpr uint64_t kCopiedFlag = 2;

// DLManagedTensor and DLManagedTensorVersioned, of DLPack 1.1.
struct Legacy {
  static constexpr const char* kName = "dltensor";
  nb::dlpack::dltensor tensor;
  void* context;
  void (*deleter)(Legacy*);
};
struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  uint32_t major = 1;
  uint32_t minor = 1;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  nb::dlpack::dltensor tensor;
};

// Holds nothing of Python's, so any thread may delete it, even after the
// interpreter has ended.
struct Exported {
  Exported() = default;
  Exported(const Exported&) = delete;
  Exported& operator=(const Exported&) = delete;
  ~Exported() {
    ts_variable_release(variable);
    if (copy != nullptr) ts_free(pool, copy, 0);
    ts_pool_release(pool);
  }

  Legacy legacy = {};
  Versioned versioned = {};
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  ts_variable* variable = nullptr;
  ts_pool* pool = nullptr;
  void* copy = nullptr;
};

template <typename Managed>
nb::object Wrap(std::unique_ptr<Exported> exported, Managed& managed,
                const nb::dlpack::dltensor& tensor) {
  managed.tensor = tensor;
  managed.context = exported.get();
  managed.deleter = [](Managed* self) {
    delete static_cast<Exported*>(self->context);
  };
  // A consumer renames the capsule when it takes the tensor over.
  const auto destroy = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return;
    auto* unused =
        static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
    unused->deleter(unused);
  };
  PyObject* capsule = PyCapsule_New(&managed, Managed::kName, destroy);
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = exported.release();
  return nb::steal(capsule);
}

void CopyToHost(const ts_variable* variable, const ts_variable_info& info,
                Exported& exported) {
  Check(ts_runtime_pool(ts_runtime_default(), TS_HOST, TS_MEMORY_HOST,
                        &exported.pool));
  Check(Unlocked([&] {
    const ts_status status =
        ts_allocate(exported.pool, info.size, 0, &exported.copy);
    if (status != TS_OK || info.size == 0) return status;
    if (!info.host_accessible)
      return ts_variable_read(variable, exported.copy, info.size);
    std::memcpy(exported.copy, info.data, info.size);
    return TS_OK;
  }));
}

}  // namespace

const char* TypeName(nb::dlpack::dtype type) {
  for (const auto& [name, code, bits] : kTypes) {
    if (type.code == code && type.bits == bits && type.lanes == 1) return name;
  }
  throw nb::type_error("a variable cannot have this array's type of element");
}

std::vector<int64_t> StorageShape(const ts_descriptor& descriptor) {
  std::vector<int64_t> shape(descriptor.shape,
                             descriptor.shape + descriptor.rank);
  const std::string_view layout = descriptor.layout;
  if (layout == "NCHW8c" || layout == "NCHW16c") {
    const int64_t block = layout == "NCHW8c" ? 8 : 16;
    shape[1] = shape[1] / block + (shape[1] % block != 0 ? 1 : 0);
    shape.push_back(block);
  }
  return shape;
}

nb::object ExportVariable(const ts_variable* variable, int device,
                          bool versioned, bool read_only, bool copy) {
  ts_variable_info info = {};
  Check(ts_variable_describe(variable, &info));
  const auto* type = std::ranges::find(
      kTypes, std::string_view(info.stored.type), &ElementType::name);
  if (type == std::end(kTypes))
    throw nb::buffer_error("DLPack has no such type of element");
  if (!info.has_memory) throw nb::buffer_error("the variable has no memory");

  auto exported = std::make_unique<Exported>();
  if (copy) {
    CopyToHost(variable, info, *exported);
  } else {
    Check(ts_variable_retain(variable, &exported->variable));
  }
  exported->shape = StorageShape(info.stored);
  const int rank = static_cast<int>(exported->shape.size());
  exported->strides.assign(rank, 1);
  // The other extents of an empty tensor may be too large to multiply.
  for (int axis = rank - 1; axis > 0 && info.size != 0; --axis) {
    exported->strides[axis - 1] =
        exported->strides[axis] * exported->shape[axis];
  }
  const bool on_host = copy || device == TS_HOST;
  const nb::dlpack::dltensor tensor = {
      .data = copy ? exported->copy : info.data,
      .device = {on_host ? nb::device::cpu::value : nb::device::cuda::value,
                 on_host ? 0 : device},
      .ndim = rank,
      .dtype = {type->code, type->bits, 1},
      .shape = exported->shape.data(),
      .strides = exported->strides.data()};
  Exported& both = *exported;
  both.versioned.flags =
      (read_only ? kReadOnlyFlag : 0) | (copy ? kCopiedFlag : 0);
  return versioned ? Wrap(std::move(exported), both.versioned, tensor)
                   : Wrap(std::move(exported), both.legacy, tensor);
}

}  // namespace tensorstow::python
