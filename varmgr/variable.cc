#include "tensorstow/varmgr/variable.h"

#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "tensorstow/varmgr/convert.h"
#include "tensorstow/varmgr/scratch.h"

namespace tensorstow {
namespace {

using varmgr::Scratch;

std::span<std::byte> BytesOf(const Variable& variable) {
  return {static_cast<std::byte*>(variable.data()), variable.size()};
}

absl::Status CheckWhole(const Variable& variable, uint64_t size) {
  ABSL_RETURN_IF_ERROR(variable.CheckRange(0, 0));
  if (size == variable.original_size()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      varmgr::Named(variable.name()), " has ", variable.original_size(),
      " bytes, and the buffer has ", size));
}

absl::Status Copy(const Variable& variable, void* to, const void* from,
                  uint64_t size) {
  if (size == 0) return absl::OkStatus();
  if (!variable.host_accessible()) {
    return variable.record().memory->Copy(to, from, size);
  }
  std::memmove(to, from, size);
  return absl::OkStatus();
}

}  // namespace

std::string varmgr::Named(std::string_view name, std::string_view what) {
  constexpr size_t kShown = 200;
  return absl::StrCat(what, " \"", name.substr(0, kShown),
                      name.size() > kShown ? "...\"" : "\"");
}

Variable::Variable(varmgr::Record record) {
  auto* pinnable = new Pinnable;
  pin_ = Pin::Adopt(pinnable);
  pinnable->value = std::make_shared<varmgr::Record>(std::move(record));
  record_ = &varmgr::RecordOf(*pinnable);
}

absl::Status Variable::CheckRange(uint64_t offset, uint64_t length) const {
  if (!has_memory()) {
    return absl::FailedPreconditionError(absl::StrCat(
        varmgr::Named(name()), " is declared, but has no memory yet"));
  }
  if (offset > size() || length > size() - offset) {
    return absl::OutOfRangeError(
        absl::StrCat(length, " bytes at offset ", offset, " pass the end of ",
                     varmgr::Named(name()), ", which has ", size()));
  }
  return absl::OkStatus();
}

absl::Status Variable::Read(std::span<std::byte> to) const {
  ABSL_RETURN_IF_ERROR(CheckWhole(*this, to.size()));
  if (stored_as_original()) return ReadStored(0, to);
  const Road back = road()->Inverse();
  if (host_accessible()) return ConvertData(back, BytesOf(*this), to);
  ABSL_ASSIGN_OR_RETURN(const Scratch stored, Scratch::Allocate(size()));
  ABSL_RETURN_IF_ERROR(ReadStored(0, stored.bytes()));
  return ConvertData(back, stored.bytes(), to);
}

absl::Status Variable::Write(std::span<const std::byte> from) const {
  ABSL_RETURN_IF_ERROR(CheckWhole(*this, from.size()));
  if (stored_as_original()) return WriteStored(0, from);
  if (host_accessible()) return ConvertData(*road(), from, BytesOf(*this));
  ABSL_ASSIGN_OR_RETURN(const Scratch stored, Scratch::Allocate(size()));
  ABSL_RETURN_IF_ERROR(ConvertData(*road(), from, stored.bytes()));
  return WriteStored(0, stored.bytes());
}

absl::Status Variable::ReadStored(uint64_t offset,
                                  std::span<std::byte> to) const {
  ABSL_RETURN_IF_ERROR(CheckRange(offset, to.size()));
  return Copy(*this, to.data(), BytesOf(*this).data() + offset, to.size());
}

absl::Status Variable::WriteStored(uint64_t offset,
                                   std::span<const std::byte> from) const {
  ABSL_RETURN_IF_ERROR(CheckRange(offset, from.size()));
  return Copy(*this, BytesOf(*this).data() + offset, from.data(), from.size());
}

}  // namespace tensorstow
