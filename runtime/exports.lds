{
  global: ts_*;
  local: *;
};
