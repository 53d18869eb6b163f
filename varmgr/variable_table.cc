#include "tensorstow/varmgr/variable_table.h"

#include <algorithm>

#include "tensorstow/varmgr/logical_space.h"

namespace tensorstow::varmgr {
namespace {

auto HasForm(std::string_view name, const Descriptor& stored) {
  return [name, &stored](const Record& record) {
    return record.name() == name && record.descriptor == stored;
  };
}

auto StartsAt(uint64_t start) {
  return
      [start](const Record& record) { return record.logical_address == start; };
}

}  // namespace

Variable VariableTable::Find(std::string_view name,
                             const Descriptor& stored) const {
  return by_form_.Find(absl::HashOf(name, stored), HasForm(name, stored));
}

Variable VariableTable::Locate(uint64_t logical_address) const {
  const uint64_t start = LogicalSpace::SlotOf(logical_address);
  Variable found = by_address_.Find(absl::HashOf(start), StartsAt(start));
  const uint64_t offset = logical_address - start;
  if (found && offset != 0 && offset >= found.size()) return {};
  return found;
}

VariableTable::Entry* VariableTable::EntryOf(std::string_view name) {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

VariableTable::Copies VariableTable::CopiesOf(std::string_view name) {
  const Entry* entry = EntryOf(name);
  return entry == nullptr ? Copies() : entry->copies;
}

std::vector<Variable> VariableTable::List(bool every_copy) const {
  std::vector<Variable> listed;
  listed.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) {
    const Copies& copies = entry.copies;
    listed.insert(listed.end(), every_copy ? copies.begin() : copies.end() - 1,
                  copies.end());
  }
  return listed;
}

void VariableTable::Set(std::string_view name, const Copies& copies,
                        Garbage& garbage) {
  Copies& held = entries_[name].copies;
  for (const Variable& copy : copies) {
    const Descriptor& form = copy.descriptor();
    const uint64_t start = copy.logical_address();
    by_form_.Set(absl::HashOf(name, form), copy, HasForm(name, form));
    by_address_.Set(absl::HashOf(start), copy, StartsAt(start));
  }
  if (!copies.empty()) {
    current_.Set(absl::HashOf(name), copies.back(),
                 [&](const Record& record) { return record.name() == name; });
  }
  for (const Variable& old : held) {
    if (std::ranges::contains(copies, old)) continue;
    current_.Erase(absl::HashOf(name), old);
    by_form_.Erase(absl::HashOf(name, old.descriptor()), old);
    by_address_.Erase(absl::HashOf(old.logical_address()), old);
    garbage.Add(old);
  }
  held = copies;
  if (copies.empty()) entries_.erase(name);
}

}  // namespace tensorstow::varmgr
